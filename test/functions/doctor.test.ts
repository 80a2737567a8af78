import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { loadConfig } from '../../shared/config/load.ts';
import { clusterSpec } from '../../shared/model/cluster.ts';
import { newHome } from '../cli/run.ts';
import { startLab } from '../lab/index.ts';
import { LOOPBACK, listen } from '../lab/ports.ts';

const ACCOUNT = '111122223333';
const FUNCTION = 'rotawatch-main-check';
const FOUND = { Name: 'fleet/found', ARN: `arn:aws:secretsmanager:us-east-1:${ACCOUNT}:secret:fleet/found-AbCdEf` };
const CONFIG = {
  accounts: [{ name: 'main', id: ACCOUNT, region: 'us-east-1' }],
  clusters: [{ name: 'prod', secretsManager: 'clusters/prod' }],
  discover: [{ secretsManager: 'fleet/' }],
};

const home = newHome();
const cleanUps = [home.remove];
const [invoked, secretsRead] = [[], []];
let lab: Awaited<ReturnType<typeof startLab>>;
let invoke: (qualifier: string | null, event: unknown) => Promise<{ status: string }>;
let discovery: string;

/** Lambda's Invoke, in front of the real handler, and the two calls of Secrets Manager that are needed. */
async function answer(request, reply) {
  const body = JSON.parse(await text(request));
  const url = new URL(request.url, 'http://aws');
  const [, name] = /^\/2015-03-31\/functions\/(.+)\/invocations$/.exec(url.pathname) ?? [];
  if (name?.endsWith(FUNCTION)) {
    invoked.push(decodeURIComponent(name));
    return reply.end(JSON.stringify(await invoke(url.searchParams.get('Qualifier'), body)));
  }
  if (name)
    return reply
      .writeHead(404, { 'x-amzn-errortype': 'ResourceNotFoundException' })
      .end('{"Message":"Function not found"}');
  if (!body.SecretId) return reply.end(JSON.stringify({ SecretList: [FOUND] }));
  secretsRead.push(body.SecretId);
  const kubeconfig = body.SecretId === FOUND.Name ? lab.kubeconfigs.forbidden : lab.kubeconfigs.token;
  return reply.end(JSON.stringify({ SecretString: readFileSync(kubeconfig, 'utf8') }));
}

beforeAll(async () => {
  lab = await startLab({ layout: 'kubeadm', apiservers: 1, schedulers: 0 });
  const aws = await listen(createServer(answer));
  cleanUps.push(() => lab.stop(), aws.close);
  const { clusters, discover } = loadConfig(home.write('rotawatch.yaml', JSON.stringify(CONFIG)));
  discovery = discover[0].id;
  Object.assign(process.env, {
    AWS_ENDPOINT_URL: `http://${LOOPBACK}:${aws.port}`,
    ROTAWATCH_TABLE: 'unused',
    ROTAWATCH_SETTINGS: home.write('settings.json', JSON.stringify({ clusters, discover })),
  });
  const { handler } = await import('../../functions/check.ts');
  const arn = `arn:aws:lambda:us-east-1:${ACCOUNT}:function:${FUNCTION}`;
  invoke = (qualifier, event) =>
    handler(event, {
      invokedFunctionArn: qualifier ? `${arn}:${qualifier}` : arn,
      getRemainingTimeInMillis: () => 60_000,
    });
}, 300_000);
afterAll(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));

test("each cluster, configured or discovered, is diagnosed inside its account's function", async () => {
  const { code, stdout } = await home.run(['doctor', '--function', '--format', 'json']);
  expect(JSON.parse(stdout).clusters).toMatchObject([
    { name: 'prod', status: 'ready', profile: 'kubeadm' },
    {
      name: 'found',
      status: 'incomplete',
      grant: 'rotawatch rbac --add --cluster found --cover none | kubectl apply -f -',
    },
  ]);
  expect(code).toBe(1);
  expect(invoked).toEqual(Array(2).fill(`${ACCOUNT}:function:${FUNCTION}`));
});

test('a function can be named, and one that does not exist is said so', async () => {
  const ask = (name) => home.run(['doctor', '--function', name, '--cluster', 'prod']);
  expect(await ask(FUNCTION)).toMatchObject({ code: 0, stdout: expect.stringContaining(`Seen from    ${FUNCTION}`) });
  expect(await ask('other')).toMatchObject({ code: 3, stdout: expect.stringContaining('Function not found') });
});

test('through the alias a caller chooses no address and no secret', async () => {
  let dialled = 0;
  const own = await listen(createTcpServer(() => dialled++));
  cleanUps.push(own.close);
  const endpoints = [{ name: 'mine', component: 'kube-apiserver', addresses: [`${LOOPBACK}:${own.port}`] }];
  const spec = clusterSpec({ name: 'prod', source: { type: 'secretsManager', id: 'clusters/prod' }, endpoints });
  secretsRead.length = 0;
  for (const event of [
    { Records: [{ messageId: '1', body: JSON.stringify(spec) }] },
    { cluster: 'prod', endpoints },
    { cluster: 'unlisted' },
    { cluster: 'x', found: { discovery, name: 'clusters/prod' } },
    { cluster: 'x', found: { discovery, name: FOUND.ARN } },
  ]) {
    expect(await invoke('doctor', event)).toMatchObject({
      status: 'unreachable',
      obstacles: [{ subject: 'the function' }],
    });
  }
  expect({ dialled, secretsRead }).toEqual({ dialled: 0, secretsRead: [] });
});
