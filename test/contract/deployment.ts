// The parts of a deployment, each run from the file that the project ships for it.
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { stringify } from 'yaml';
import { restClient } from '../support/client.ts';
import { without } from '../support/needs.ts';
import { writeConfig } from '../support/process.ts';
import { OWNER_TOKEN, ROOT } from '../support/sandbox.ts';
import { noRedis, redisIn, serverIn } from '../support/servers.ts';
import { BUILT, BUN, notInstalled, TLS_FOLDER, TRUST, WORKERD } from './programs.ts';

/** The tests are root in their network namespace. Anybody else cannot have 443. */
const TLS_PORT = process.getuid() === 0 ? 443 : 8443;
export const PUBLIC_URL = new URL(`https://localhost:${TLS_PORT}/bridged`).href;

export const noDeployment = noRedis ?? without('nginx') ?? notInstalled(BUN, WORKERD);

export function nginxIn(box) {
  const folder = join(box.dir, 'nginx');
  mkdirSync(folder);
  symlinkSync(TLS_FOLDER, join(folder, 'bridged'));
  const shipped = readFileSync(join(ROOT, 'deploy/nginx.conf'), 'utf8');
  writeFileSync(join(folder, 'bridged.conf'), shipped.replace('listen 443', `listen ${TLS_PORT}`));
  const scratch = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`);
  writeFileSync(
    join(folder, 'nginx.conf'),
    `daemon off; master_process off; pid pid; ${process.getuid() === 0 ? 'user root;' : ''} events {}
    http { access_log off; ${scratch.join(' ')} include bridged.conf; }`,
  );
  return serverIn(box, ['nginx', '-e', 'stderr', '-p', folder, '-c', 'nginx.conf'], { port: TLS_PORT });
}

/** The bundle and the flags that wrangler.toml names, on bare workerd, which may reach only this machine. */
export function workerdIn(box, port, settings, secrets = { BRIDGED_TOKEN: OWNER_TOKEN }) {
  const { main, compatibility_date, compatibility_flags } = parse(readFileSync(join(ROOT, 'wrangler.toml'), 'utf8'));
  copyFileSync(join(ROOT, main), join(box.dir, 'workers.js'));
  copyFileSync(TRUST.NODE_EXTRA_CA_CERTS, join(box.dir, 'trusted.pem'));
  const bindings = Object.entries({ BRIDGED_CONFIG: stringify(settings), ...secrets }).map(
    ([name, text]) => `(name = "${name}", text = ${JSON.stringify(text)})`,
  );
  const file = join(box.dir, `workerd-${port}.capnp`);
  writeFileSync(
    file,
    `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [
        (name = "main", worker = (
          modules = [(name = "workers.js", esModule = embed "workers.js")],
          compatibilityDate = "${compatibility_date}",
          compatibilityFlags = ${JSON.stringify(compatibility_flags)},
          bindings = [${bindings}])),
        (name = "internet", network = (allow = ["local"], tlsOptions = (trustedCertificates = [embed "trusted.pem"])))],
      sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "main")]);`,
  );
  // On SIGTERM it would wait for every stream to end.
  return serverIn(box, [WORKERD, 'serve', file], { port, stopWith: 'SIGKILL' });
}

export const bridgedIn = (box, runtime, flags, env) =>
  serverIn(box, [runtime, BUILT, 'serve', ...flags.split(' ')], { ready: /^listening on/m, env });

/** nginx before three api replicas, on Node, Bun and workerd, over one Redis, with two runners. */
export async function deploymentIn(box, more = {}) {
  const redis = await redisIn(box);
  const tiers = { script: box.scripted('headless', { env: { ...TRUST, RETRIES: '1' } }) };
  const settings = { server: { public_url: PUBLIC_URL }, storage: { url: redis.url }, tiers, ...more };
  writeConfig(box, settings);
  const [node, bun, workerd, ...runners] = await Promise.all([
    bridgedIn(box, process.execPath, '--role api --port 8771'),
    bridgedIn(box, BUN, '--role api --port 8772'),
    workerdIn(box, 8773, settings),
    bridgedIn(box, process.execPath, '--role runner --name one --port 0'),
    bridgedIn(box, BUN, '--role runner --name two --port 0'),
  ]);
  await nginxIn(box);
  const direct = [8771, 8772, 8773].map((port) => restClient(() => `http://127.0.0.1:${port}/bridged`, OWNER_TOKEN));
  return { api: restClient(() => PUBLIC_URL, OWNER_TOKEN), direct, replicas: [node, bun, workerd], runners, redis };
}
