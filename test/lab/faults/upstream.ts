import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Agent, request as httpsRequest } from 'node:https';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { WebSocketServer } from 'ws';
import { LOOPBACK } from '../ports.ts';
import type { Handler, Upgrader } from './proxy.ts';

export function sendJson(response: ServerResponse, value: unknown, status = 200, headers = {}): void {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(value));
}

/** The part of the reply to `/api` that lets the loopback addresses of a made-up cluster be dialled. */
export const API_ON_THIS_MACHINE = { serverAddressByClientCIDRs: [{ serverAddress: `${LOOPBACK}:6443` }] };

const agent = new Agent({ keepAlive: true, maxSockets: 16, rejectUnauthorized: false });

/**
 * Passes each request, with its token, to a real server of the lab. `rewrite` changes the text of a reply. Unless
 * `alsoPassed` has `accept`, the server sends whole objects, since one that is rewritten keeps its version.
 */
export function passRequests(
  port: number,
  rewrite = (text: string, _path: string) => text,
  alsoPassed: string[] = [],
): Handler {
  const passed = ['authorization', 'content-type', ...alsoPassed];
  return async (request, response) => {
    const { method, url: path = '/' } = request;
    const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => passed.includes(name)));
    const outgoing = httpsRequest({ host: LOOPBACK, port, agent, method, path, headers });
    outgoing.end(await buffer(request));
    const [reply] = (await once(outgoing, 'response')) as [IncomingMessage];
    const text = rewrite(String(await buffer(reply)), path);
    const kept = Object.entries(reply.headers).filter(([name]) => /^(content-type|date|process-start)/.test(name));
    response.writeHead(reply.statusCode ?? 0, Object.fromEntries(kept)).end(text);
  };
}

/** A real server's metrics, asked for once: they cost it more than all else in a check. */
export function replayMetrics(read: () => Promise<string>): Handler {
  let text: Promise<Buffer>;
  return async (_, response) => {
    text ??= read().then((metrics) => gzipSync(metrics));
    const body = await text;
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(body);
  };
}

export interface Forwarding {
  /** The port on loopback that a pod's port stands for. Nothing listens if there is none. */
  portFor(path: string): number | undefined;
  /** Drops the connection when the pod first answers. */
  drop?: boolean;
  /** Added to an error. */
  says?: string;
}

/** The kubelet's end of a port-forward over `v4.channel.k8s.io`. */
export function kubelet({ portFor, drop, says = '' }: Forwarding): Upgrader {
  const server = new WebSocketServer({ noServer: true, handleProtocols: () => 'v4.channel.k8s.io' });
  return (request, socket, head) =>
    server.handleUpgrade(request, socket, head, (web) => {
      const send = (channel: number, bytes: Buffer) => web.send(Buffer.concat([Buffer.of(channel), bytes]));
      const asked = Number(/ports=(\d+)/.exec(request.url ?? '')?.[1]);
      web.on('error', () => {});
      for (const channel of [0, 1]) send(channel, Buffer.of(asked & 0xff, asked >> 8));
      const port = portFor(request.url ?? '');
      if (port === undefined) {
        send(1, Buffer.from(`error forwarding port ${asked}: connect: connection refused ${says}`));
        return web.close();
      }
      const pod = connect({ host: LOOPBACK, port, noDelay: true });
      pod.on('data', (bytes: Buffer) => (drop ? socket.destroy() : send(0, bytes)));
      pod.on('error', () => {}).on('close', () => web.close());
      web.on('message', (message: Buffer) => pod.write(message.subarray(1))).on('close', () => pod.end());
    });
}
