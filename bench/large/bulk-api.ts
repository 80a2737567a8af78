import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { type Api, ApiError } from '../../test/lab/api.ts';
import type { Lab } from '../../test/lab/index.ts';
import { LOOPBACK } from '../../test/lab/ports.ts';

const WRITES_AT_ONCE = 16;

/** Like the lab's `api` without APPLY, but it keeps its connections: a handshake costs more than a write. */
export function bulkApi(lab: Lab): Api {
  const { port, admin } = lab.apiserver(0);
  const agent = new Agent({ keepAlive: true, cert: admin.cert, key: admin.key, rejectUnauthorized: false });
  return (method, path, body) =>
    new Promise((resolve, reject) => {
      const headers = { 'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json' };
      const outgoing = request({ host: LOOPBACK, port, method, path, headers, agent }, (reply) => {
        const { statusCode = 0 } = reply;
        text(reply)
          .then((content) => {
            if (statusCode < 300) return JSON.parse(content);
            throw new ApiError(statusCode, `${method} ${path} answered ${statusCode}: ${content.slice(0, 2000)}`);
          })
          .then(resolve, reject);
      });
      outgoing.on('error', reject).end(JSON.stringify(body));
    });
}

/** Makes this many things, several at once. */
export function makeMany<T>(count: number, make: (index: number) => Promise<T>): Promise<T[]> {
  return pLimit(WRITES_AT_ONCE).map(Array(count).keys(), make);
}
