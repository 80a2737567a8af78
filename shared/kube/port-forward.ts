import type { IncomingMessage } from 'node:http';
import { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import type { Route } from '../net/dial.ts';
import { ProbeError } from '../net/failure.ts';
import { expectSuccess } from '../net/status.ts';
import type { Api } from './api.ts';
import { dataFrame, frameReader } from './frames.ts';

/** A route through the apiserver and the kubelet, which reaches a port that is firewalled or bound to loopback. */
export function portForwardRoute(api: Api, pod: { namespace: string; name: string }, port: number): Route {
  const path = `/api/v1/namespaces/${pod.namespace}/pods/${encodeURIComponent(pod.name)}/portforward?ports=${port}`;
  return {
    label: `${pod.name} by port-forward`,
    async open(onCancel) {
      const [{ WebSocket }, { socket, request }] = await Promise.all([import('ws'), api.connection(path)]);
      onCancel(() => socket.destroy());
      const web = new WebSocket(`ws://${request.authority}${request.path}`, 'v4.channel.k8s.io', {
        createConnection: () => socket,
        // The kubelet answers 406 to a caller that accepts only JSON.
        headers: { ...request.headers, accept: '*/*' } as Record<string, string>,
        perMessageDeflate: false,
        maxPayload: 4 * 1024 * 1024,
      });
      const stream = streamOver(web);
      await new Promise((resolve, reject) => {
        stream.once('error', reject);
        web.once('open', resolve).once('unexpected-response', (_, reply: IncomingMessage) => {
          const status = reply.statusCode ?? 0;
          const notUpgraded = new ProbeError('broken', `it answered HTTP ${status} and did not upgrade`);
          expectSuccess({ status, headers: reply.headers, body: reply }).then(() => reject(notUpgraded), reject);
        });
      });
      // The kubelet's refusal can arrive with the upgrade, before anyone listens for it.
      if (stream.errored) throw stream.errored;
      return stream;
    },
  };
}

function streamOver(web: WebSocket): Duplex {
  const read = frameReader();
  const stream = new Duplex({
    allowHalfOpen: false,
    read: () => web.isPaused && web.resume(),
    write: (chunk: Buffer, _, done) =>
      web.send(dataFrame(chunk), (error) => done(web.readyState === web.OPEN ? error : null)),
    destroy(error, done) {
      web.resume();
      web.close();
      done(error);
    },
  });
  stream.on('error', () => {});
  web.on('message', (message: Buffer) => {
    const frame = read(message);
    if (frame.type === 'data' && !stream.destroyed && !stream.push(frame.bytes)) web.pause();
    if (frame.type !== 'error') return;
    const cause = /refused/i.test(frame.text)
      ? 'nothing listens on the port'
      : 'the kubelet could not forward the port';
    stream.destroy(new ProbeError('no-route', cause));
  });
  web.on('error', (error) => stream.destroy(error)).once('close', () => stream.push(null));
  return stream;
}
