import { createServer } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterEach, expect, test } from '@jest/globals';
import { WebSocketServer } from 'ws';
import { portForwardRoute } from '../../../shared/kube/port-forward.ts';
import { kubelet } from '../../lab/faults/upstream.ts';
import { LOOPBACK, listen } from '../../lab/ports.ts';

const cleanUps = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0)) await cleanUp();
});

async function openThrough(upgrade) {
  const { port, close } = await listen(createServer().on('upgrade', upgrade));
  cleanUps.push(close);
  const connection = async (path: string) => ({
    socket: connect(port, LOOPBACK),
    request: { authority: `${LOOPBACK}:${port}`, path, headers: {} },
  });
  const route = portForwardRoute({ connection }, { namespace: 'a', name: 'web' }, 443);
  return route.open((cancel) => cleanUps.unshift(cancel));
}

test("a kubelet's refusal is the cause, also when it comes in one packet with the upgrade", async () => {
  const refuse = kubelet({ portFor: () => undefined });
  const opened = openThrough((request, socket, head) => {
    socket.cork();
    refuse(request, socket, head);
    socket.uncork();
  });
  await expect(opened).rejects.toMatchObject({ kind: 'no-route', message: 'nothing listens on the port' });
});

test('the data comes out whole and then ends, whatever messages come between', async () => {
  const PORT = [187, 1];
  const long = 'x'.repeat(2 ** 20);
  const server = new WebSocketServer({ noServer: true });
  const stream = await openThrough((request, socket, head) =>
    server.handleUpgrade(request, socket, head, (web) => {
      for (const message of [[], [0], [1], [0, ...PORT], [1, ...PORT], [2, 65], [255, 1]])
        web.send(Buffer.from(message));
      web.on('message', (asked) => {
        for (const message of [asked, `\0${long}`, '', '\0end']) web.send(Buffer.from(message));
        web.close();
      });
    }),
  );
  stream.write('start');
  expect(await text(stream)).toBe(`start${long}end`);
});
