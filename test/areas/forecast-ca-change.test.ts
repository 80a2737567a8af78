import { expect, test } from '@jest/globals';
import { DAY } from '../../shared/model/time.ts';
import { withStoredKubeconfigs } from '../../shared/report/forecast/forecast.ts';
import { createCa, fromNow, pem } from '../lab/pki.ts';
import { ca, madeUp } from '../shared/probe/made-up.ts';
import { forecastFrom } from '../shared/report/forecast-of.ts';

const successor = await createCa({
  commonName: 'kubernetes',
  notBefore: fromNow(-10 * DAY),
  notAfter: fromNow(5000 * DAY),
});
const UNTIL_THE_END = { within: 4000 * DAY };

const node = (name: string, age: number, computeType?: string) => ({
  metadata: {
    name,
    creationTimestamp: fromNow(-age),
    labels: computeType && { 'eks.amazonaws.com/compute-type': computeType },
  },
});
const NODES = [
  node('old', 30 * DAY),
  node('new', DAY),
  node('on-fargate', 30 * DAY, 'fargate'),
  node('in-auto-mode', 30 * DAY, 'auto'),
];

/** An EKS cluster that is reached by a kubeconfig in Secrets Manager. */
async function risksOf({ published = [ca, successor], trusted = [ca], cover = ['nodes'] }) {
  const cluster = await madeUp('v1.33.4-eks-1', () => ({
    '/configmaps/kube-root-ca.crt': {
      metadata: { namespace: 'kube-system', name: 'kube-root-ca.crt' },
      data: { 'ca.crt': pem(...published) },
    },
    '/api/v1/nodes': { items: NODES },
  }));
  Object.assign(cluster.spec, { source: { type: 'secretsManager', id: 'kubeconfigs/prod' }, profile: 'eks', cover });
  cluster.access.ca = pem(...trusted);
  await cluster.check();
  const [{ forecast }] = withStoredKubeconfigs([{ forecast: forecastFrom(cluster.stored(), UNTIL_THE_END) }]);
  return forecast.risks.filter(({ risk }) => risk === 'ca-change');
}

test("a change of the CA lists the stored kubeconfig and the owner's nodes that predate the successor", async () => {
  expect(await risksOf({})).toMatchObject([
    {
      at: ca.notAfter.getTime(),
      evidence: [
        'The kubeconfig of c, in the secret kubeconfigs/prod, lacks the new CA.',
        expect.stringMatching(/^1 node joined before .*: old\.$/),
      ],
    },
  ]);
});

test('a kubeconfig that has the successor is not listed, and nodes that were not listed are not passed', async () => {
  expect(await risksOf({ trusted: [ca, successor], cover: [] })).toMatchObject([
    { evidence: [expect.stringContaining('The nodes were not listed')] },
  ]);
});

test('a cluster with one CA has no such risk', async () => {
  expect(await risksOf({ published: [ca] })).toEqual([]);
});

test("another record's kubeconfig for the same server is listed, and one for another server is not", () => {
  const kubeconfig = { storedIn: 'the parameter p', cas: [ca.sha256] };
  const risks = [{ risk: 'ca-change', ca: successor.sha256, evidence: [] }];
  const [{ forecast }] = withStoredKubeconfigs([
    { forecast: { title: 'prod', server: 'https://a', risks } },
    { forecast: { title: 'prod-by-hand', server: 'https://a', kubeconfig, risks: [] } },
    { forecast: { title: 'test', server: 'https://b', kubeconfig, risks: [] } },
  ]);
  expect(forecast.risks[0].evidence).toEqual([expect.stringContaining('of prod-by-hand, in the parameter p')]);
});
