import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, expect, test } from '@jest/globals';
import { startLab } from '../lab/index.ts';
import { LOOPBACK, listen } from '../lab/ports.ts';
import { until } from '../lab/wait.ts';
import { newHome } from './run.ts';

const home = newHome();
const cleanUps = [home.remove];
afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));

test('incident C on a real control plane, from the check to the audit', async () => {
  const posts = [];
  let answer = 503;
  const webhook = await listen(
    createServer(async (request, reply) => {
      const body = await text(request);
      if (answer === 200) posts.push(body);
      reply.writeHead(answer).end();
    }),
  );
  const lab = await startLab({ schedulers: 0 });
  cleanUps.push(webhook.close, () => lab.stop());
  const notify = { webhooks: [{ url: `http://${LOOPBACK}:${webhook.port}/`, format: 'slack' }] };
  home.write(
    'rotawatch.yaml',
    JSON.stringify({ grace: '1s', notify, clusters: [{ name: 'prod', kubeconfig: lab.kubeconfig }] }),
  );
  expect(await home.run(['check'])).toMatchObject({ code: 0, stdout: expect.stringContaining('prod: COMPLIANT') });

  const stuck = [lab.apiserver(1), lab.apiserver(2)];
  lab.hold(...stuck);
  await lab.rotate('named');
  const fired = await until('it fires', async () => {
    const ran = await home.run(['check']);
    return ran.code === 1 && ran;
  });
  expect([...fired.stdout.matchAll(/replica +(\S+) .*STALE/g)].map(([, name]) => name)).toEqual(
    stuck.map(({ name }) => name),
  );
  expect(fired.stderr).toMatch(/Delivery failed: .*503.*\nKept 1 notice/);

  answer = 200;
  home.write('other.yaml', JSON.stringify({ notify, clusters: [{ name: 'other', kubeconfig: 'missing' }] }));
  expect(await home.run(['check', '--config', 'other.yaml'])).toMatchObject({ code: 3, stderr: '' });
  expect(await home.run(['check'])).toMatchObject({ code: 1, stderr: 'Sent 1 notice.\n' });
  await lab.release();
  expect((await home.run(['check'])).code).toBe(0);
  expect((await home.run(['test-alert'])).code).toBe(0);
  expect(posts).toEqual(
    [/rotawatch silence add/, /resolved/i, /test alert/].map((words) => expect.stringMatching(words)),
  );

  const [audit] = JSON.parse((await home.run(['report', '--cluster', 'prod', '--format', 'json'])).stdout).clusters;
  expect(audit).toMatchObject({
    status: 'compliant',
    rotations: [{ verdict: 'late', graceSeconds: 1 }],
    violations: [{ rule: 'rotation-not-reflected', ended: { as: 'resolved' } }],
    gaps: [{ kind: 'before-first-check' }],
  });
});
