import { HttpsProxyAgent } from 'https-proxy-agent';

/** Makes tunnels through an http or https proxy, which the signal ends. `ca` verifies an https proxy. */
export function tunnelAgent(proxy: URL, signal: AbortSignal, ca?: string): HttpsProxyAgent<string> {
  // The agent logs its URL under DEBUG, so the password is given apart from it.
  return new HttpsProxyAgent(proxy.origin, { signal, ca, rejectUnauthorized: true, headers: proxyLogin(proxy) });
}

export function proxyLogin({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  const login = Buffer.from(decodeURIComponent(`${username}:${password}`));
  return { 'proxy-authorization': `Basic ${login.toString('base64')}` };
}
