import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect, createServer as createTcpServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { openNetwork } from '../../../src/adapters/proxy/network/network.ts';
import { proxyFor } from '../../../src/adapters/proxy/network/proxy-variables.ts';
import { ROOT } from '../../support/sandbox.ts';

const folder = mkdtempSync(join(tmpdir(), 'br-network-'));
afterAll(() => rmSync(folder, { recursive: true }));
mkdirSync(join(folder, 'certs'));
const CERT = join(folder, 'certs/cert.pem');
const REQUEST = 'req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out certs/cert.pem -subj /CN=test -addext';
execFileSync('openssl', [...REQUEST.split(' '), 'subjectAltName=DNS:gateway.invalid,DNS:localhost,IP:127.0.0.1'], {
  cwd: folder,
  stdio: 'pipe',
});
const TLS = { key: readFileSync(join(folder, 'key.pem')), cert: readFileSync(CERT) };

async function listen(server) {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return `127.0.0.1:${server.address().port}`;
}

async function echo(request, response) {
  const body = Buffer.concat(await request.toArray()).toString();
  response.end(JSON.stringify({ url: request.url, headers: request.headers, body }));
}

/** Answers plain HTTP itself, and leads every tunnel to one TLS server. */
async function startProxy({ login, secure } = {}) {
  const seen = [];
  const gateway = await listen(createTlsServer(TLS, echo));
  const admits = ({ method, url, headers }) => {
    seen.push(`${method} ${url}`);
    return headers['proxy-authorization'] === (login && `Basic ${btoa(login)}`);
  };
  const plain = (request, response) =>
    admits(request) ? echo(request, response) : response.writeHead(407).end('Log in.');
  const server = secure ? createTlsServer(TLS, plain) : createServer(plain);
  server.on('connect', (request, socket) => {
    if (!admits(request)) return socket.end('HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    const upstream = connect(Number(gateway.split(':')[1]), '127.0.0.1').on('error', () => {});
    socket.pipe(upstream).pipe(socket);
  });
  return { address: await listen(server), seen };
}

async function call(env, url, signal = new AbortController().signal) {
  const network = await openNetwork(env);
  onTestFinished(() => network.close());
  return network.fetch(url, { method: 'POST', headers: { authorization: 'Bearer key' }, body: 'hello', signal });
}

const echoed = async (...args) => (await call(...args)).json();
const failure = (...args) =>
  call(...args).then(
    ({ status }) => `status ${status}`,
    (error) => error.message,
  );

test.each(['HTTP_PROXY', 'http_proxy', 'ALL_PROXY', 'all_proxy'])(
  '%s gets a plain call in absolute form',
  async (name) => {
    const { address, seen } = await startProxy();
    expect(await echoed({ [name]: `http://${address}` }, 'http://gateway.invalid:8000/v1?a=b')).toMatchObject({
      headers: { host: 'gateway.invalid:8000', authorization: 'Bearer key' },
      body: 'hello',
    });
    expect(seen).toEqual(['POST http://gateway.invalid:8000/v1?a=b']);
  },
);

test.each(['HTTPS_PROXY', 'https_proxy', 'ALL_PROXY'])(
  '%s tunnels, and its password stays out of the tunnel',
  async (name) => {
    const { address, seen } = await startProxy({ login: 'me:secret' });
    const env = { [name]: `http://me:secret@${address}/`, NODE_EXTRA_CA_CERTS: CERT };
    const { url, headers, body } = await echoed(env, 'https://gateway.invalid/v1');
    expect([url, body, headers['proxy-authorization']]).toEqual(['/v1', 'hello', undefined]);
    expect(seen).toEqual(['CONNECT gateway.invalid:443']);
  },
);

test.each(['http', 'https'])('a proxy that speaks TLS carries %s', async (scheme) => {
  const { address, seen } = await startProxy({ secure: true });
  const env = { ALL_PROXY: `https://${address}`, SSL_CERT_FILE: CERT };
  expect(await echoed(env, `${scheme}://gateway.invalid/v1`)).toMatchObject({ body: 'hello' });
  expect(seen).toEqual([scheme === 'http' ? 'POST http://gateway.invalid/v1' : 'CONNECT gateway.invalid:443']);
});

test.each([
  ['', undefined],
  ['me:secret@', 'me:secret'],
  ['http://CORP%5Cme:p%40ss%3A@', 'CORP\\me:p@ss:'],
  [' HTTP://me:p@s#s/100%@', 'me:p@s#s/100%'],
  ['http://token@', 'token:'],
])('a proxy may be written as "%shost:port"', async (prefix, login) => {
  const { address } = await startProxy({ login });
  expect(await echoed({ HTTP_PROXY: prefix + address }, 'http://gateway.invalid/')).toMatchObject({ body: 'hello' });
});

test('loopback never goes through a proxy', async () => {
  const [proxy, gateway] = [await startProxy(), await listen(createServer(echo))];
  for (const host of [gateway, gateway.replace('127.0.0.1', 'localhost')]) {
    for (const ALL_PROXY of [proxy.address, `socks5://${proxy.address}`])
      expect(await echoed({ ALL_PROXY }, `http://${host}/v1`)).toMatchObject({ url: '/v1' });
  }
  expect(proxy.seen).toEqual([]);
});

test("the process's own variables count for nothing", async () => {
  const [own, given, gateway] = [await startProxy(), await startProxy(), await listen(createServer(echo))];
  const script = `
    const { openNetwork } = await import('./src/adapters/proxy/network/network.ts');
    const network = await openNetwork({ HTTP_PROXY: '${given.address}' });
    for (const host of ['${gateway}', 'gateway.invalid']) {
      const request = { method: 'GET', headers: {}, signal: new AbortController().signal };
      await (await network.fetch('http://' + host + '/', request)).text();
    }
    await network.close();`;
  const flags = process.versions.bun ? [] : ['--import', 'tsx', '--input-type=module'];
  const env = { PATH: process.env.PATH, HTTP_PROXY: `http://${own.address}`, NO_PROXY: 'gateway.invalid' };
  await promisify(execFile)(process.execPath, [...flags, '-e', script], { cwd: ROOT, env });
  expect([own.seen, given.seen]).toEqual([[], ['GET http://gateway.invalid/']]);
});

// Only the route is asked for, since a direct call to these hosts would leave the machine.
test.each([
  ['*', 'https://a.invalid', true],
  ['b.invalid, *', 'https://a.invalid', true],
  ['b.invalid, A.invalid', 'https://a.invalid', true],
  ['a.invalid', 'https://x.a.invalid', true],
  ['.a.invalid', 'https://a.invalid', true],
  ['*.a.invalid', 'https://x.a.invalid', true],
  ['a.invalid', 'https://xa.invalid', false],
  ['a.invalid:443', 'https://a.invalid', true],
  ['a.invalid:443', 'http://a.invalid', false],
  ['a.invalid:8000', 'http://a.invalid:8000', true],
  ['192.0.2.0/24', 'http://192.0.2.7', true],
  ['192.0.2.0/30,192.0.2.0/99', 'http://192.0.2.7', false],
  ['2001:db8::1', 'http://[2001:db8::1]', true],
  ['[2001:db8::1]:81', 'http://[2001:db8::1]', false],
  [',', 'http://a.invalid', false],
])('NO_PROXY=%s exempts %s: %s', (list, url, isExempt) => {
  for (const name of ['NO_PROXY', 'no_proxy'])
    expect(proxyFor(new URL(url), { ALL_PROXY: 'proxy.invalid', [name]: list }) === undefined).toBe(isExempt);
});

test.each([
  ['NODE_EXTRA_CA_CERTS', CERT],
  ['SSL_CERT_FILE', CERT],
  ['SSL_CERT_DIR', `${folder}/missing:${folder}/certs`],
])('%s adds a certificate, for that network only', async (name, value) => {
  const url = `https://${await listen(createTlsServer(TLS, echo))}/`;
  expect(await echoed({ [name]: value }, url)).toMatchObject({ body: 'hello' });
  expect(await failure({ [name]: `${folder}/missing` }, url)).toMatch(/self.signed certificate.*NODE_EXTRA_CA_CERTS/);
});

test.each(['http', 'https'])('a failure over %s names its cause and no password', async (scheme) => {
  const { address } = await startProxy({ login: 'me:right' });
  const server = createServer();
  const closed = await listen(server);
  await once(server.close(), 'close');
  for (const [ALL_PROXY, cause] of [
    [`http://me:hunter2@${address}`, /ALL_PROXY.*407/],
    [`http://me:hunter2@${closed}`, /ALL_PROXY.*ECONNREFUSED/],
    [`socks5://me:hunter2@${address}`, /ALL_PROXY names a SOCKS proxy/],
    ['http://me:hunter2', /ALL_PROXY is not an HTTP proxy's URL/],
  ]) {
    const message = await failure({ ALL_PROXY }, `${scheme}://gateway.invalid/`);
    expect(message).toMatch(cause);
    expect(message).not.toContain('hunter2');
  }
  expect(await failure({}, `${scheme}://${closed}/`)).toContain('ECONNREFUSED');
});

test('a redirect is returned, not followed', async () => {
  const gateway = await listen(createServer((_, response) => response.writeHead(307, { location: '/next' }).end()));
  const { status, headers } = await call({}, `http://${gateway}/`);
  expect([status, headers.get('location')]).toEqual([307, '/next']);
});

const STREAM_HEAD = 'HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\na\r\n';

/** A server whose one connection the test plays. */
async function rawServer() {
  const server = createTcpServer();
  const asked = once(server, 'connection').then(([socket]) => once(socket, 'data').then(() => socket));
  return { address: await listen(server), asked };
}

const closing = (socket) => new Promise((resolve) => socket.on('close', resolve));

test.each(['an abort before headers', 'an abort in the body', 'a cancel of the body'])(
  '%s closes the connection',
  async (when) => {
    const { address, asked } = await rawServer();
    const stop = new AbortController();
    let pending = call({}, `http://${address}/`, stop.signal);
    const socket = await asked;
    const closed = closing(socket);
    let reader;
    if (when.endsWith('body')) {
      socket.write(STREAM_HEAD);
      reader = (await pending).body.getReader();
      expect(Buffer.from((await reader.read()).value).toString()).toBe('a');
      pending = reader.read();
    }
    if (when.includes('cancel')) await reader.cancel();
    else {
      stop.abort();
      await expect(pending).rejects.toMatchObject({ name: 'AbortError' });
    }
    await closed;
  },
);

test('an abort does not wait for a silent proxy', async () => {
  const { address, asked } = await rawServer();
  const stop = new AbortController();
  const pending = call({ HTTPS_PROXY: address }, 'https://gateway.invalid/', stop.signal);
  await asked;
  stop.abort();
  await expect(pending).rejects.toMatchObject({ name: 'AbortError' });
});

test('a dropped connection fails the body', async () => {
  const { address, asked } = await rawServer();
  const pending = call({}, `http://${address}/`);
  (await asked).write(STREAM_HEAD);
  const response = await pending;
  (await asked).destroy();
  await expect(response.text()).rejects.toThrow(/closed|reset/i);
});

test('a body that is not read holds the server back', async () => {
  const [{ address, asked }, other] = [await rawServer(), await listen(createServer(echo))];
  const [piece, pieces] = [Buffer.alloc(1 << 20), 64];
  const pending = call({}, `http://${address}/`);
  const socket = await asked;
  socket.write(`HTTP/1.1 200 OK\r\ncontent-length: ${piece.length * pieces}\r\n\r\n`);
  let sent = 0;
  const send = () => sent++ < pieces && socket.write(piece, send);
  send();
  const response = await pending;
  // Each round trip gives the first connection a chance to move.
  for (let trips = 0; trips < 100; trips++) await echoed({}, `http://${other}/`);
  expect(sent).toBeLessThan(pieces / 2);
  expect((await response.arrayBuffer()).byteLength).toBe(piece.length * pieces);
});

test('closing the network ends its calls', async () => {
  const [{ address, asked }, network] = [await rawServer(), await openNetwork({})];
  const request = { method: 'GET', headers: {}, signal: new AbortController().signal };
  const failed = expect(network.fetch(`http://${address}/`, request)).rejects.toThrow(address);
  const closed = closing(await asked);
  await Promise.all([network.close(), failed, closed]);
});
