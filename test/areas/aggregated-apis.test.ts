import { expect, test } from '@jest/globals';
import { addGroups } from '../../shared/store/migrations/format-2/groups.ts';
import { clusterOf, daysAgo, serviceOf } from './made-up-proxy.ts';

const REFUSED = 'bad status from https://127.0.0.1:4443/apis/usage/v1: 401';
const EXPIRED = 'x509: certificate has expired or is not yet valid';
const NO_PODS = 'endpoints for service/api have no addresses';

function apiIn(namespace: string, message?: string, { service = 'api', lastTransitionTime = undefined } = {}) {
  return {
    metadata: { name: `v1.${service}.${namespace}.test` },
    spec: { service: { namespace, name: service }, insecureSkipTLSVerify: true },
    status: { conditions: [{ type: 'Available', status: message ? 'False' : 'True', message, lastTransitionTime }] },
  };
}

const clusterWith = (...apiservices) =>
  clusterOf(['webhooks'], { apiservices, services: [serviceOf('a', 'api'), serviceOf('b', 'api')] });

test('each owner whose API refuses the front-proxy client has a finding, and they are one group', async () => {
  const cluster = await clusterWith(apiIn('a', REFUSED), apiIn('b'));
  expect(await cluster.told()).toEqual(['firing client-rejected a']);
  cluster.lists.apiservices[1] = apiIn('b', REFUSED);
  expect(await cluster.told()).toEqual(['firing client-rejected b']);
  const [first, second] = cluster.result.findings;
  expect(second.group).toBe(first.group);
  cluster.lists.apiservices[0] = apiIn('a');
  expect(await cluster.told()).toEqual(['resolved client-rejected a']);
  cluster.lists.apiservices[1] = apiIn('b');
  expect(await cluster.told()).toEqual(['resolved client-rejected b']);
});

test.each([
  ['client-rejected', REFUSED],
  ['certificate-expired', EXPIRED],
])('%s stays open while its API is down for another reason, whatever other APIs do', async (rule, message) => {
  const cluster = await clusterWith(apiIn('a', message), apiIn('a', NO_PODS, { service: 'uninstalled' }));
  expect(await cluster.told()).toEqual([`firing ${rule} a`]);
  cluster.lists.apiservices[0] = apiIn('a', NO_PODS);
  expect(await cluster.told()).toEqual([]);
  cluster.lists.apiservices[0] = apiIn('a');
  expect(await cluster.told(1)).toEqual([`resolved ${rule} a`]);
});

test.each([
  ['one owner', [apiIn('a', REFUSED)]],
  ['two owners', ['a', 'b'].map((owner) => apiIn(owner, REFUSED, { lastTransitionTime: daysAgo(1) }))],
])('the one finding that format 2 had for %s goes on without a notice', async (_, apis) => {
  const cluster = await clusterWith(...apis);
  await cluster.told();
  const { state } = cluster.stored();
  const [open] = Object.values(state.memory.findings);
  const finding = { ...open.finding, namespace: apis.length === 1 ? 'a' : undefined };
  state.memory.findings = { 'client-rejected front-proxy-client': { ...open, finding } };
  addGroups(state);
  expect(await cluster.told()).toEqual([]);
  expect(cluster.result.findings).toMatchObject(apis.map(() => ({ state: 'firing', group: finding.id })));
});

test.each([
  [daysAgo(2), 'firing'],
  [daysAgo(0), 'pending'],
])('a first check dates a refusal from its condition: since %s it is %s', async (lastTransitionTime, state) => {
  const cluster = await clusterWith(apiIn('a', EXPIRED, { lastTransitionTime }));
  expect((await cluster.check()).findings).toMatchObject([{ rule: 'certificate-expired', state }]);
});
