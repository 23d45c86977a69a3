import { BlockList, isIP } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import { type Environment, isLoopback, parseUrl } from '../../../core/policy/guard.ts';

/** A company's HTTP proxy. */
export interface HttpProxy {
  variable: string;
  /** Holds no password, so it may be shown. */
  origin: string;
  headers: Record<string, string>;
}

/** In curl's order. */
const VARIABLES = {
  http: ['http_proxy', 'HTTP_PROXY', 'all_proxy', 'ALL_PROXY'],
  https: ['https_proxy', 'HTTPS_PROXY', 'all_proxy', 'ALL_PROXY'],
};

function parseProxy(variable: string, value: string): HttpProxy {
  // People leave `@`, `#` and `/` in a password unescaped, which a URL parser would misread.
  const [, scheme = 'http', login, address] = /^(?:(\w+):\/\/)?(?:(.*)@)?(.*)$/s.exec(value.trim()) ?? [];
  const url = /^https?$/i.test(scheme) && parseUrl(`${scheme}://${address}`);
  if (!url) {
    const fault = /^socks/i.test(scheme)
      ? 'names a SOCKS proxy, which bridged cannot use'
      : "is not an HTTP proxy's URL";
    throw new Error(`${variable} ${fault}. Set it to http://host:port, or add the gateway's host to NO_PROXY.`);
  }
  const basic = login && Buffer.from(percentDecode(login.includes(':') ? login : `${login}:`)).toString('base64');
  return { variable, origin: url.origin, headers: basic ? { 'proxy-authorization': `Basic ${basic}` } : {} };
}

export const withoutBrackets = (host: string): string => host.replace(/^\[|\]$/g, '');

function isInSubnet(host: string, network: string, bits: number): boolean {
  const family = isIP(host);
  if (!family || family !== isIP(network) || bits > (family === 4 ? 32 : 128)) return false;
  const type = family === 4 ? 'ipv4' : 'ipv6';
  const subnet = new BlockList();
  subnet.addSubnet(network, bits, type);
  return subnet.check(host, type);
}

/** Whether one entry of NO_PROXY covers the URL. */
function covers(entry: string, url: URL): boolean {
  const host = withoutBrackets(url.hostname).replace(/\.$/, '');
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return isInSubnet(host, withoutBrackets(network), Number(bits));
  const [, name = entry, port] = (!isIP(entry) && /^(.+):(\d+)$/.exec(entry)) || [];
  if (port && port !== (url.port || (url.protocol === 'https:' ? '443' : '80'))) return false;
  const domain = withoutBrackets(name).replace(/^\*?\.|\.$/g, '');
  return domain === '*' || host === domain || host.endsWith(`.${domain}`);
}

/** Returns nothing for a URL that is called directly. Throws if the variable that applies cannot be used. */
export function proxyFor(url: URL, env: Environment): HttpProxy | undefined {
  const variable = VARIABLES[url.protocol === 'https:' ? 'https' : 'http'].find((name) => env[name]?.trim());
  if (!variable || isLoopback(url.hostname)) return undefined;
  const exempt = (env.no_proxy || env.NO_PROXY || '').toLowerCase().match(/[^\s,]+/g) ?? [];
  return exempt.some((entry) => covers(entry, url)) ? undefined : parseProxy(variable, env[variable] as string);
}
