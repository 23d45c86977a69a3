import { execFile } from 'node:child_process';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { inheritedEnv } from '../../core/policy/guard.ts';
import type { Box, Mount, Sandbox } from '../../core/ports/sandbox.ts';
import { BridgeError, messageOf } from '../../core/util/errors.ts';
import { bundledScripts } from '../agents/scripts/bundle.ts';
import { homeOf, type Project } from '../config/directories.ts';
import { isWithin } from '../paths.ts';
import { mountArguments, realPathOf } from './mounts.ts';
import { seccompFilter } from './seccomp.ts';
import { CACHES, SYSTEM, toolchainsOf } from './toolchains.ts';

const PROBE_MS = 10_000;
const INSIDE = { relay: '/run/bridged/relay.mjs', sockets: '/run/bridged/ports', runtime: '/run/bridged/runtime' };
const ISOLATION = ['--unshare-all', '--unshare-user', '--disable-userns', '--cap-drop', 'ALL', '--die-with-parent'];
/** Ctrl+C is for the program, and would end bubblewrap itself. `$0` is the system call filter. */
const START = 'trap "" INT QUIT; exec "$@" 9<"$0"';

const OPT_OUT = 'To do without, set `sandbox: false` on the tier.';
const REMEDIES: [cause: RegExp, remedy: string][] = [
  [/not installed|Unknown option/, 'Install bubblewrap 0.8 or later, as with `apt install bubblewrap`.'],
  [/uid map|RTM_NEWADDR/, 'On Ubuntu 24.04 or later, give bwrap an AppArmor profile that allows `userns`.'],
  [
    /namespace|mount proc/,
    'Allow user namespaces. In Docker, that takes `--security-opt seccomp=unconfined --security-opt systempaths=unconfined`.',
  ],
];

function unavailable(cause: string): BridgeError {
  const remedy = REMEDIES.find(([pattern]) => pattern.test(cause))?.[1];
  return new BridgeError(
    'sandbox_unavailable',
    `No sandbox can be made here: ${cause}.`,
    [remedy, OPT_OUT].filter(Boolean).join(' '),
  );
}

interface Kit {
  bwrap: string;
  filter: string;
  relay: string;
  emptyFile: string;
}

/** `secrets` are the files and folders that stay hidden even inside a folder that a box may read. */
export function bubblewrap(project: Project, stateDir: string, secrets: string[]): Sandbox {
  const home = homeOf(project.env);
  /** A worker may write in the project, so nothing there is trusted to be a toolchain, or a link to one. */
  const isTrusted = (path: string): boolean =>
    isAbsolute(path) &&
    !isWithin(realPathOf(path) ?? path, realPathOf(home) ?? home) &&
    (isWithin(project.folder, home) || !isWithin(project.folder, path));

  async function argvOf(
    kit: Kit,
    box: Box,
    argv: string[],
    env: Record<string, string | undefined>,
  ): Promise<string[]> {
    const { cwd, network, cache } = box;
    const toolchains = toolchainsOf(home, env, project.env);
    const caches = CACHES.map(
      (name): Mount => ({ path: join(home, name), access: cache ? 'write' : 'read', from: cache && join(cache, name) }),
    );
    for (const { from } of caches) if (from) await mkdir(from, { recursive: true, mode: 0o700 });
    const sockets = typeof network === 'object' ? network.sockets : undefined;
    const mounts: Mount[] = [
      ...[...SYSTEM, ...toolchains.paths.filter(isTrusted), ...(network === 'open' ? ['/etc/resolv.conf'] : [])].map(
        (path): Mount => ({ path, access: 'read' }),
      ),
      ...caches,
      ...[home, project.folder, stateDir, ...secrets].map((path): Mount => ({ path, access: 'hidden' })),
      ...box.mounts,
      ...Object.entries(
        sockets ? { [INSIDE.relay]: kit.relay, [INSIDE.sockets]: sockets, [INSIDE.runtime]: process.execPath } : {},
      ).map(([path, from]): Mount => ({ path, from, access: 'read' })),
    ];
    return [
      ...['/bin/sh', '-c', START, kit.filter, kit.bwrap, ...ISOLATION, '--seccomp', '9'],
      ...(network === 'open' ? ['--share-net'] : []),
      ...(box.inTerminal ? [] : ['--new-session']),
      ...[
        '--proc',
        '/proc',
        '--dev',
        '/dev',
        '--tmpfs',
        '/tmp',
        '--tmpfs',
        '/var/tmp',
        ...(home === '/' ? [] : ['--tmpfs', home]),
      ],
      ...mountArguments(mounts, kit.emptyFile),
      ...Object.entries({ ...toolchains.variables, TMPDIR: '/tmp' }).flatMap((variable) => ['--setenv', ...variable]),
      ...['--remount-ro', '/', '--chdir', cwd, '--'],
      ...(sockets ? [INSIDE.runtime, INSIDE.relay, INSIDE.sockets] : []),
      ...argv,
    ];
  }

  /** Each file is replaced whole, since live sandboxes have the old one, and another command may be writing the same. */
  async function write(name: string, content: string | Buffer): Promise<string> {
    const folder = join(stateDir, 'sandbox');
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const draft = join(folder, crypto.randomUUID());
    await writeFile(draft, content, { mode: 0o600 });
    await rename(draft, join(folder, name));
    return join(folder, name);
  }

  async function makeKit(): Promise<Kit> {
    const filter = process.platform === 'linux' ? seccompFilter() : undefined;
    if (!filter)
      throw unavailable(`it needs Linux on x64 or arm64, and this is ${process.platform} on ${process.arch}`);
    const path = (project.env.PATH ?? '').split(':').filter(isTrusted).join(':');
    const bwrap = path && (await which('bwrap', { path, nothrow: true }));
    if (!bwrap) throw unavailable('bubblewrap is not installed');
    const kit = {
      bwrap,
      filter: await write('filter.bpf', filter),
      relay: await write('relay.mjs', (await bundledScripts()).relay),
      emptyFile: await write('empty', ''),
    };
    const env = inheritedEnv(project.env);
    const [file = '', ...args] = await argvOf(kit, { cwd: '/', mounts: [] }, ['/bin/sh', '-c', ':'], env);
    await promisify(execFile)(file, args, { env, timeout: PROBE_MS }).catch((error) => {
      throw unavailable(error.stderr?.trim().replace(/\.$/, '') || messageOf(error));
    });
    return kit;
  }

  let made: Promise<Kit> | undefined;
  /** A failure is not kept, since the user may mend its cause while the daemon runs. */
  function kit(): Promise<Kit> {
    made ??= makeKit().catch((error) => {
      made = undefined;
      throw error;
    });
    return made;
  }

  return {
    require: async () => void (await kit()),
    wrap: async (box, argv, env) => argvOf(await kit(), box, argv, env),
  };
}
