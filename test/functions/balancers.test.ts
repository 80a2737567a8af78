import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { PutParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { dynamoStore } from '../../shared/store/dynamodb/store.ts';
import { sceneIn } from '../areas/by-command.ts';
import { startLab } from '../lab/index.ts';
import { type LabCertificate, type LoadBalancerLab, loadBalancerLab } from '../lab/load-balancers.ts';
import { ACCOUNT } from '../lab/moto.ts';
import { createCa, DAY, fromNow, issue, reissue } from '../lab/pki.ts';
import { scratchFolder } from '../lab/process.ts';
import { startTlsServer } from '../lab/workloads/index.ts';
import { useMoto } from '../shared/aws/moto.ts';
import { deploy, synthesize, TEST_ACCOUNT } from './deployment.ts';
import { sqsEvent } from './events.ts';
import { allows, needsOf } from './iam.ts';

const HOST = 'store.example.test';
const DNS_NAME = 'store.us-east-1.elb.test';
/** One apiserver stands for them all. */
const NAMES = ['alpha', 'beta', 'gamma', 'by-role'];
const roleArn = `arn:aws:iam::${ACCOUNT}:role/rotawatch-test-reader`;
const ca = await createCa();
const CONFIG = {
  profile: 'none',
  cover: ['balancers'],
  extraCas: [ca.cert],
  accounts: [TEST_ACCOUNT],
  notify: { email: ['everyone@example.com'] },
  clusters: NAMES.map((name) => ({
    name,
    parameter: '/lab',
    aws: { region: 'us-east-1', ...(name === 'by-role' && { roleArn }) },
  })),
};

const moto = useMoto({ reset: false });
const scratch = scratchFolder();
let lab: Awaited<ReturnType<typeof startLab>>;
let stack: Awaited<ReturnType<typeof deploy>>;
let server: Awaited<ReturnType<typeof startTlsServer>>;
let aws: LoadBalancerLab;
let held: LabCertificate;
let bodies: string[];

beforeAll(async () => {
  const [out, started] = await Promise.all([
    synthesize(scratch.path, CONFIG),
    startLab({ layout: 'plain', apiservers: 1, schedulers: 0 }),
  ]);
  lab = started;
  const env = { ONLY_NAME: DNS_NAME, NODE_OPTIONS: `--require ${resolve('test/functions/one-name.cjs')}` };
  stack = await deploy(out, moto, { env });
  const Value = readFileSync(lab.kubeconfig, 'utf8');
  await new SSMClient().send(new PutParameterCommand({ Name: '/lab', Value, Type: 'String', Tier: 'Advanced' }));

  const certificate = await issue(ca, { names: [HOST], notBefore: fromNow(-DAY), notAfter: fromNow(197 * DAY) });
  server = await startTlsServer({ certificate });
  aws = loadBalancerLab(moto);
  held = await aws.certificate(certificate, { type: 'AMAZON_ISSUED', changedAt: fromNow(-DAY) });
  await aws.balancer({ dnsName: DNS_NAME, listeners: { [server.port]: [held.arn] } });
  await sceneIn(() => lab).create({
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata: {
      namespace: 'shop',
      name: 'store',
      annotations: { 'alb.ingress.kubernetes.io/listen-ports': `[{"HTTPS": ${server.port}}]` },
    },
    spec: { ingressClassName: 'alb', rules: [{ host: HOST }] },
    status: { loadBalancer: { ingress: [{ hostname: DNS_NAME }] } },
  });
  await stack.invoke('dispatch');
  bodies = await stack.queued();
}, 300_000);
afterAll(async () => {
  await Promise.all([stack?.stop(), server?.stop()]);
  await Promise.all([lab?.stop(), scratch.remove()]);
});

/** Checks every cluster in one instance, and expects each to be compliant, with what ACM holds proven. */
async function expectProvenBy(instance: number) {
  for (const body of bodies) await stack.invoke('check', sqsEvent([body]), { instance });
  const store = dynamoStore({ table: stack.table });
  for (const name of NAMES) {
    const { status, findings, certificates } = (await store.load(name)).state.view;
    const proofs = certificates.filter(({ area }) => area === 'balancers').map(({ proof }) => proof);
    expect({ name, status, findings, proofs }).toEqual({ name, status: 'compliant', findings: [], proofs: ['proven'] });
  }
  await store.close();
}

test('a function makes each call once for each role, and none in its next round', async () => {
  // A cluster's first check takes nothing from a cache.
  await expectProvenBy(0);
  aws.resetCalls();
  await expectProvenBy(1);
  const calls = aws.calls();
  expect(Object.values(calls)).toEqual(Array(6).fill(2));
  await expectProvenBy(1);
  expect(aws.calls()).toEqual(calls);
});

test('the function and the generated role are granted the calls that they made, and no other of ELB or ACM', () => {
  const isOfBalancers = (action: string) => /^(acm|elasticloadbalancing):/.test(action);
  const assumed = moto.requests.filter(({ headers }) => headers.authorization?.includes('Credential=ASIA'));
  const needs = { check: stack.needsOf('check'), reader: assumed.flatMap(needsOf) };
  for (const [name, made] of Object.entries(needs)) {
    const policy = stack.policyOf(name);
    expect(made.filter((need) => !allows(policy, need))).toEqual([]);
    const granted = policy.flatMap(({ Action }) => Action).filter(isOfBalancers);
    expect(new Set(made.map(({ action }) => action).filter(isOfBalancers))).toEqual(new Set(granted));
  }
});

test('a renewal raises nothing while one function knows of it and another has the old certificate cached', async () => {
  await held.replace(await reissue(held.current));
  server.serving = { certificate: held.current };
  for (const instance of [2, 1, 2]) await expectProvenBy(instance);
  await stack.invoke('notify');
  expect(await stack.mail('everyone')).toEqual([]);
});
