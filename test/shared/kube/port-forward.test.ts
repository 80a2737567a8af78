import { createServer } from 'node:http';
import { connect } from 'node:net';
import { expect, test } from '@jest/globals';
import { portForwardRoute } from '../../../shared/kube/port-forward.ts';
import { kubelet } from '../../lab/faults/upstream.ts';
import { LOOPBACK, listen } from '../../lab/ports.ts';

test("a kubelet's refusal is the cause, also when it comes in one packet with the upgrade", async () => {
  const refuse = kubelet({ portFor: () => undefined });
  const server = createServer().on('upgrade', (request, socket, head) => {
    socket.cork();
    refuse(request, socket, head);
    socket.uncork();
  });
  const { port, close } = await listen(server);
  const connection = async (path: string) => ({
    socket: connect(port, LOOPBACK),
    request: { authority: `${LOOPBACK}:${port}`, path, headers: {} },
  });
  const cleanUps = [close];
  try {
    const route = portForwardRoute({ connection }, { namespace: 'a', name: 'web' }, 443);
    await expect(route.open((cancel) => cleanUps.unshift(cancel))).rejects.toMatchObject({
      kind: 'no-route',
      message: 'nothing listens on the port',
    });
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
});
