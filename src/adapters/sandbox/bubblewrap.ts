import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { isAbsolute, join, relative, resolve } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { type Environment, inheritedEnv } from '../../core/policy/guard.ts';
import type { Box, Mount, Sandbox } from '../../core/ports/sandbox.ts';
import { BridgeError, messageOf } from '../../core/util/errors.ts';
import { bundledScripts } from '../agents/scripts/bundle.ts';
import { homeOf, type Project, pathIn } from '../config/directories.ts';
import { isWithin, PROTECTED } from '../paths.ts';
import { deniedIn } from './denied-files.ts';
import { GATE_VARIABLES, openGate } from './gate.ts';
import { mountArguments, realPathOf } from './mounts.ts';
import { pathsOfPrograms } from './programs.ts';
import { seccompFilter } from './seccomp.ts';
import { BUILD_CACHES, CACHES, REGISTRY_SETTINGS, SYSTEM, toolchainsOf } from './toolchains.ts';

const PROBE_MS = 10_000;
const INSIDE = { relay: '/run/bridged/relay.mjs', sockets: '/run/bridged/ports', runtime: '/run/bridged/runtime' };
const ISOLATION = ['--unshare-all', '--unshare-user', '--disable-userns', '--cap-drop', 'ALL', '--die-with-parent'];
/** Ctrl+C is for the program, and would end bubblewrap itself. `$0` is the system call filter. */
const START = 'trap "" INT QUIT; exec "$@" 9<"$0"';

/** These would slow the relay's start, or break it. It passes them on to the program. */
const NOT_FOR_THE_RELAY = ['NODE_EXTRA_CA_CERTS', 'NODE_OPTIONS'];
const LOADER_VARIABLES = ['LD_LIBRARY_PATH', 'LD_PRELOAD', 'LD_AUDIT'];

const OPT_OUT = 'A tier with `sandbox: false` needs none.';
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

const isWritable = (mounts: Mount[], path: string): boolean =>
  mounts.some((mount) => mount.access === 'write' && isWithin(mount.path, path));

/** bubblewrap itself starts with the command's variables, outside the box, so they must not lead it to a worker's library. */
function refuseLoadingFrom(mounts: Mount[], env: Environment): void {
  const mayBeWritten = (path: string): boolean => !isAbsolute(path) || isWritable(mounts, path);
  const name = LOADER_VARIABLES.filter((one) => env[one]).find((one) => env[one]?.split(/[:; ]/).some(mayBeWritten));
  if (!name) return;
  const message = `${name} has a relative path, or one that a worker can write, and would be read outside the sandbox.`;
  throw new BridgeError('sandbox_unavailable', message, `Set it in the command that needs it, as \`env ${name}=…\`.`);
}

const readable = (path: string): Mount => ({ path, access: 'read' });

interface SandboxFiles {
  bwrap: string;
  filter: string;
  relay: string;
  emptyFile: string;
}

/** `secrets` are the files and folders that stay hidden even inside a folder that a box may read. */
export function bubblewrap(project: Project, stateDir: string, secrets: string[]): Sandbox {
  const home = homeOf(project.env);
  const realHome = realPathOf(home) ?? home;
  /** A worker may write in the project, so nothing there is trusted to be a toolchain, or a link to one. */
  const isTrusted = (path: string): boolean =>
    isAbsolute(path) &&
    !isWithin(realPathOf(path) ?? path, realHome) &&
    (isWithin(project.folder, home) || !isWithin(project.folder, path));

  /** What the user or a lead would later load from the project, if it was there before any worker. */
  const settings = [...PROTECTED].map((name) => join(project.folder, name)).filter((path) => realPathOf(path) === path);

  /** The state folder or HOME may be behind a symlink, and programs use both names for what is in them. */
  function underBothNames(mounts: Mount[]): Mount[] {
    const folders = [stateDir, home].map((name) => ({ name, real: realPathOf(name) ?? name }));
    const linked = folders.filter(({ name, real }) => name !== real);
    return mounts.flatMap((mount) => {
      const folder = linked.find(({ name }) => isWithin(name, mount.path));
      return folder ? [mount, { ...mount, path: join(folder.real, relative(folder.name, mount.path)) }] : mount;
    });
  }

  async function mountsOf({ mounts, cwd }: Box): Promise<Mount[]> {
    const given = underBothNames(mounts.map((mount) => ({ ...mount, path: pathIn(project, mount.path) })));
    for (const { path, access, from } of given)
      if (access === 'write' && !from && !existsSync(path)) await mkdir(path, { recursive: true });
    const denied = await Promise.all(
      given.map(({ path, denyRead }) => (denyRead?.length ? deniedIn(path, cwd, denyRead) : [])),
    );
    return [
      ...given,
      ...settings.filter((path) => isWritable(given, path)).map(readable),
      ...denied.flat().map((path): Mount => ({ path, access: 'hidden' })),
    ];
  }

  async function cachesOf({ cache }: Box, own: Mount[]): Promise<Mount[]> {
    const names = [...CACHES, ...(cache ? BUILD_CACHES : [])].filter((name) => !isWritable(own, join(home, name)));
    if (!cache) return names.map((name) => readable(join(home, name)));
    await Promise.all(names.map((name) => mkdir(join(cache, name), { recursive: true, mode: 0o700 })));
    return names.map((name) => ({ path: join(home, name), access: 'write', from: join(cache, name) }));
  }

  async function argvOf(kit: SandboxFiles, box: Box, argv: string[], env: Environment): Promise<string[]> {
    const { cwd, network } = box;
    const toolchains = toolchainsOf(home, env, project.env);
    const gate = typeof network === 'object' ? network.gate : undefined;
    const own = await mountsOf(box);
    refuseLoadingFrom(own, env);
    const isVisible = (path: string): boolean =>
      own.some((mount) => mount.access !== 'hidden' && isWithin(mount.path, path));
    const programs = pathsOfPrograms(box.programs ?? [], project.folder).filter(
      (path) => !isVisible(path) && !isWithin(path, home),
    );
    const relay = gate ? { [INSIDE.relay]: kit.relay, [INSIDE.sockets]: gate, [INSIDE.runtime]: process.execPath } : {};
    const mounts: Mount[] = [
      ...underBothNames(
        [...SYSTEM, ...toolchains.paths.filter(existsSync).filter(isTrusted), ...programs].map(readable),
      ),
      ...(network === 'open' ? ['/etc/resolv.conf', ...REGISTRY_SETTINGS] : []).map((path) =>
        readable(resolve(home, path)),
      ),
      ...(await cachesOf(box, own)),
      ...[home, project.folder, stateDir, ...secrets].map((path): Mount => ({ path, access: 'hidden' })),
      ...own,
      ...Object.entries(relay).map(([path, from]): Mount => ({ ...readable(path), from })),
    ];
    const variables = { ...toolchains.variables, ...(gate && GATE_VARIABLES), TMPDIR: '/tmp' };
    return [
      ...['/bin/sh', '-c', START, kit.filter, kit.bwrap, ...ISOLATION, '--seccomp', '9'],
      ...(network === 'open' ? ['--share-net'] : []),
      ...(box.inTerminal ? [] : ['--new-session']),
      ...['--proc', '/proc', '--dev', '/dev'],
      ...['/tmp', '/var/tmp', home].flatMap((path) => (path === '/' ? [] : ['--tmpfs', path])),
      ...mountArguments(mounts, kit.emptyFile),
      ...Object.entries(variables).flatMap((variable) => ['--setenv', ...variable]),
      ...(gate ? NOT_FOR_THE_RELAY : []).flatMap((name) =>
        env[name] ? ['--unsetenv', name, '--setenv', `RELAYED_${name}`, env[name]] : [],
      ),
      ...['--remount-ro', '/', '--chdir', cwd, '--'],
      ...(gate ? [INSIDE.runtime, INSIDE.relay, INSIDE.sockets] : []),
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

  async function makeKit(): Promise<SandboxFiles> {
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

  let made: Promise<SandboxFiles> | undefined;
  /** A failure is not kept, since the user may mend its cause while the daemon runs. */
  function kit(): Promise<SandboxFiles> {
    made ??= makeKit().catch((error) => {
      made = undefined;
      throw error;
    });
    return made;
  }

  return {
    async require(folder) {
      if (isWithin(realPathOf(folder) ?? folder, realHome))
        throw unavailable(`the worker's folder, ${folder}, holds all of HOME`);
      await kit();
    },
    open: openGate,
    wrap: async (box, argv, env) => argvOf(await kit(), box, argv, env),
  };
}
