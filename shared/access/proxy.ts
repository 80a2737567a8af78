import { isIP } from 'node:net';
import { InputError } from '../model/errors.ts';
import { inSubnets, isLoopback } from '../net/address.ts';
import type { Access } from './access.ts';

/** As Go's net/http picks a proxy for https, which is what kubectl does. `proxy-url` applies to every host. */
export function proxyRule(proxyUrl: string | undefined, env: NodeJS.ProcessEnv = process.env): Access['proxyFor'] {
  if (proxyUrl) {
    const proxy = checked(proxyUrl, 'proxy-url');
    return () => proxy;
  }
  const given = env.HTTPS_PROXY || env.https_proxy;
  if (!given) return () => undefined;
  const exceptions = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',').map(exception);
  return (target, port) => {
    const host = target.toLowerCase().replace(/^\[(.*)\]$/, '$1');
    if (isLoopback(host) || exceptions.some((matches) => matches(host, port))) return undefined;
    return checked(given.includes('://') ? given : `http://${given}`, 'HTTPS_PROXY');
  };
}

type Matcher = (host: string, port: number) => boolean;

/** The URL may hold a password, so an error does not show it. */
function checked(url: string, setting: string): string {
  if (/^(https?|socks5h?):\/\/[^/]/i.test(url) && URL.canParse(url)) return url;
  throw new InputError(`${setting} is not an http://, https:// or socks5:// URL`);
}

function exception(written: string): Matcher {
  const entry = written.trim();
  if (entry === '*') return () => true;
  const [, network = '', bits] = /^(.+)\/(\d{1,3})$/.exec(entry) ?? [];
  if (isIP(network)) return inNetwork(network, Number(bits));

  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(entry) ?? [];
  const name = bracketed ?? plain ?? entry;
  const matches = isIP(name) ? inNetwork(name, isIP(name) === 4 ? 32 : 128) : inDomain(name);
  return (host, wanted) => (port === undefined || Number(port) === wanted) && matches(host);
}

function inNetwork(address: string, bits: number): (host: string) => boolean {
  return bits > (isIP(address) === 4 ? 32 : 128) ? () => false : inSubnets(`${address}/${bits}`);
}

/** `example.com` matches itself and the names under it; `.example.com` and `*.example.com` only those under it. */
function inDomain(name: string): (host: string) => boolean {
  const suffix = `.${name.replace(/^\*?\./, '')}`;
  return (host) => name !== '' && !isIP(host) && (host === name || host.endsWith(suffix));
}
