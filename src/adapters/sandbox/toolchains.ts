// What every sandbox can read: the system, and the user's compilers and runtimes. A socket can be connected to even in a
// read-only mount, and a tool's own folder may hold its tokens, so each is named and nothing is mounted whole.

import { readdirSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, normalize } from 'node:path';
import type { Environment } from '../../core/policy/guard.ts';

export const SYSTEM = [
  '/usr',
  '/bin',
  '/sbin',
  '/lib',
  '/lib32',
  '/lib64',
  '/opt',
  '/nix/store',
  '/snap',
  '/home/linuxbrew',
];

const IN_ETC =
  /^(passwd|group|hosts|nsswitch\.conf|services|protocols|localtime|timezone|os-release|shells|mime\.types|ld\.so\..*|alternatives|ca-certificates.*|crypto-policies|fonts|terminfo|magic|(java|python|perl|ruby|php|maven|mono|texmf|R$).*)$/;
const CERTIFICATES = [
  'ssl/certs',
  'ssl/cert.pem',
  'ssl/openssl.cnf',
  'pki/tls/certs',
  'pki/tls/openssl.cnf',
  'pki/ca-trust',
  'pki/java',
];

/** Under HOME, or where the variable says, which the sandbox then has too. */
const TOOLCHAINS: [folder: string, variable?: string][] = [
  ['.nvm', 'NVM_DIR'],
  ['.pyenv', 'PYENV_ROOT'],
  ['.rustup', 'RUSTUP_HOME'],
  ['.rbenv', 'RBENV_ROOT'],
  ['.asdf', 'ASDF_DATA_DIR'],
  ['.volta', 'VOLTA_HOME'],
  ['.local/share/mise', 'MISE_DATA_DIR'],
  ['.local/share/uv/python', 'UV_PYTHON_INSTALL_DIR'],
  ['.local/share/uv/tools'],
  ['.local/share/fnm'],
  ['.local/share/pipx/venvs'],
  ['.local/pipx/venvs'],
  ['.sdkman/candidates'],
  ['.tool-versions'],
  ['sdk'],
];

/** Where package managers keep their downloads, under HOME. */
export const CACHES = [
  '.cargo/registry',
  '.cargo/git',
  'go/pkg/mod',
  '.m2/repository',
  '.gradle/caches',
  '.gradle/wrapper',
  '.cache/node/corepack',
  '.cache/pypoetry/virtualenvs',
  '.cache/ms-playwright',
  '.yarn/berry',
];

/** These are of no use unless they can be written, so a box never gets the user's. */
export const BUILD_CACHES = ['.cache/go-build', '.cache/uv'];

/** Where package managers learn of a registry, and of the token for it. Under HOME, unless absolute. */
export const REGISTRY_SETTINGS = [
  '.npmrc',
  '.yarnrc',
  '.yarnrc.yml',
  '.bunfig.toml',
  '.config/pnpm',
  '.config/pip',
  '.pip',
  '/etc/pip.conf',
  '.config/uv',
  '/etc/uv',
  '.cargo/config.toml',
  '.cargo/credentials.toml',
  '.config/go/env',
  '.m2/settings.xml',
  '.gradle/gradle.properties',
];

/** What an install keeps beside its `bin`. */
const BESIDE_BIN = ['lib', 'lib64', 'libexec', 'include', 'pyvenv.cfg', 'conf', 'ssl'];
/** `~/.local/share` has every program's data, and `src` or `pkg` could be anybody's. Go's root has a `VERSION`. */
const IN_GOROOT = ['VERSION', 'go.env', 'pkg', 'src'];

function besideBin(bin: string, home: string): string[] {
  const root = dirname(bin);
  if (basename(bin) !== 'bin' || root === home) return [];
  const names = entriesOf(root);
  return [...BESIDE_BIN, ...(names.includes('VERSION') ? IN_GOROOT : [])].map((name) => join(root, name));
}

function entriesOf(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

/** `env` is the command's, and `userEnv` the daemon's. */
export function toolchainsOf(
  home: string,
  env: Environment,
  userEnv: Environment,
): { paths: string[]; variables: Record<string, string> } {
  const bins = (env.PATH ?? '')
    .split(':')
    .filter(isAbsolute)
    .map((entry) => normalize(entry).replace(/(.)\/$/, '$1'));
  const moved = TOOLCHAINS.flatMap(([, name]) => (name && userEnv[name] ? [[name, env[name] ?? userEnv[name]]] : []));
  const variables: Record<string, string> = Object.fromEntries(moved);
  const paths = [
    ...entriesOf('/etc')
      .filter((name) => IN_ETC.test(name))
      .concat(CERTIFICATES)
      .map((name) => join('/etc', name)),
    ...TOOLCHAINS.map(([folder, name = '']) => variables[name] ?? join(home, folder)),
    ...bins.flatMap((bin) => [bin, ...besideBin(bin, home)]),
    ...[env.NODE_EXTRA_CA_CERTS, env.SSL_CERT_FILE, env.SSL_CERT_DIR].flatMap((path) => path ?? []),
  ];
  return { paths: paths.filter(isAbsolute), variables };
}
