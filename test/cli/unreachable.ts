import { mkdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { LOOPBACK, listen } from '../lab/ports.ts';
import type { Home } from './run.ts';

/** With these settings a cluster that does not answer fires at its first check, which needs no control plane. */
export const FIRES_AT_ONCE = { rules: { 'not-observable': { after: '0s', checks: 1 } } };

/** A Slack webhook that keeps what is posted to each path. It speaks no TLS, so it also stands for a dead cluster. */
export async function startReceiver() {
  const posts: { path?: string; body: string }[] = [];
  const answer = { status: 200 };
  const { port, close } = await listen(
    createServer(async (request, reply) => {
      const body = await text(request);
      if (answer.status === 200) posts.push({ path: request.url, body });
      reply.writeHead(answer.status).end();
    }),
  );
  return {
    posts,
    answer,
    close,
    heard: (team: string) => posts.filter(({ path }) => path === `/${team}`).map(({ body }) => body),
    notify: (team: string) => ({ webhooks: [{ url: `http://${LOOPBACK}:${port}/${team}`, format: 'slack' }] }),
    server: (name: string) => `https://${LOOPBACK}:${port}/${name}`,
  };
}

export function kubeconfigOf(servers: Record<string, string>, ca?: string): string {
  const names = Object.keys(servers);
  const trust = ca && { 'certificate-authority-data': Buffer.from(ca).toString('base64') };
  return JSON.stringify({
    'current-context': names[0],
    clusters: names.map((name) => ({ name, cluster: { server: servers[name], ...trust } })),
    users: [{ name: 'user', user: { token: 'sesame' } }],
    contexts: names.map((name) => ({ name, context: { cluster: name, user: 'user' } })),
  });
}

export function writeJson(home: Home, name: string, value: unknown): string {
  mkdirSync(dirname(join(home.folder, name)), { recursive: true });
  return home.write(name, JSON.stringify(value));
}
