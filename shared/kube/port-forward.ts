import type { IncomingMessage } from 'node:http';
import { Duplex, PassThrough } from 'node:stream';
import type { KubeConfig } from '@kubernetes/client-node';
import type { WebSocketInterface } from '@kubernetes/client-node/dist/web-socket-handler.js';
import type { WebSocket } from 'ws';
import type { OnCancel } from '../net/deadline.ts';
import type { Route } from '../net/dial.ts';
import { ProbeError } from '../net/failure.ts';
import { expectSuccess } from '../net/status.ts';
import type { Api } from './api.ts';

/**
 * A route through the apiserver and the kubelet, which reaches a port that is firewalled or bound to loopback.
 * client-node speaks the protocol. Its own WebSocket has no deadline and ends no stream when it closes, so it gets ours.
 */
export function portForwardRoute(api: Api, pod: { namespace: string; name: string }, port: number): Route {
  return {
    label: `${pod.name} by port-forward`,
    async open(onCancel) {
      const { PortForward } = await import('@kubernetes/client-node/dist/portforward.js');
      const [fromPod, errors, toPod] = [new PassThrough(), new PassThrough(), new PassThrough()];
      let stream!: Duplex;
      const connect: WebSocketInterface['connect'] = async (path, _, onMessage) => {
        const web = await webSocketTo(api, path, onCancel);
        // A message starts with the number of its channel.
        web.on(
          'message',
          (message: Buffer) => message.length > 1 && onMessage?.(message.readUint8(), message.subarray(1)),
        );
        stream = streamOver(web, { fromPod, errors, toPod });
        await upgrade(web, stream);
        return web;
      };
      // The kubeconfig is only for the library's own WebSocket.
      const forward = new PortForward({} as KubeConfig, false, { connect });
      await forward.portForward(pod.namespace, encodeURIComponent(pod.name), [port], fromPod, errors, toPod);
      // The kubelet's refusal can arrive with the upgrade, before anyone listens for it.
      if (stream.errored) throw stream.errored;
      return stream;
    },
  };
}

async function webSocketTo(api: Api, path: string, onCancel: OnCancel): Promise<WebSocket> {
  const [{ WebSocket }, { socket, request }] = await Promise.all([import('ws'), api.connection(path)]);
  onCancel(() => socket.destroy());
  return new WebSocket(`ws://${request.authority}${request.path}`, 'v4.channel.k8s.io', {
    createConnection: () => socket,
    // The kubelet answers 406 to a caller that accepts only JSON.
    headers: { ...request.headers, accept: '*/*' } as Record<string, string>,
    perMessageDeflate: false,
    maxPayload: 4 * 1024 * 1024,
  });
}

function upgrade(web: WebSocket, stream: Duplex): Promise<unknown> {
  return new Promise((resolve, reject) => {
    stream.once('error', reject);
    web.once('open', resolve).once('unexpected-response', (_, reply: IncomingMessage) => {
      const status = reply.statusCode ?? 0;
      const notUpgraded = new ProbeError('broken', `it answered HTTP ${status} and did not upgrade`);
      expectSuccess({ status, headers: reply.headers, body: reply }).then(() => reject(notUpgraded), reject);
    });
  });
}

type Channels = Record<'fromPod' | 'errors' | 'toPod', PassThrough>;

function streamOver(web: WebSocket, { fromPod, errors, toPod }: Channels): Duplex {
  const stream = new Duplex({
    allowHalfOpen: false,
    read: () => web.isPaused && web.resume(),
    write: (chunk: Buffer, _, done) => toPod.write(chunk, done),
    destroy(error, done) {
      web.resume();
      web.close();
      done(error);
    },
  });
  stream.on('error', () => {});
  fromPod.on('data', (bytes: Buffer) => stream.destroyed || stream.push(bytes) || web.pause());
  fromPod.once('end', () => stream.push(null));
  errors.on('data', (text: Buffer) => {
    const refused = /refused/i.test(text.toString('utf8', 0, 1024));
    const cause = refused ? 'nothing listens on the port' : 'the kubelet could not forward the port';
    stream.destroy(new ProbeError('no-route', cause));
  });
  web.on('error', (error) => stream.destroy(error)).once('close', () => fromPod.end());
  return stream;
}
