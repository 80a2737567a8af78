import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { etcd } from '../../shared/areas/etcd/discover.ts';
import { PROFILES } from '../../shared/discover/distributions/index.ts';
import { HOUR } from '../../shared/model/time.ts';
import { type Lab, startLab, until } from '../lab/index.ts';
import { DAY, fromNow } from '../lab/pki.ts';
import { startEtcdMembers } from '../lab/workloads/index.ts';
import { watch } from './watch.ts';

let lab: Lab;
let cluster: Awaited<ReturnType<typeof startEtcdMembers>>;
beforeAll(async () => {
  lab = await startLab({ apiservers: 1, schedulers: 0 });
}, 300_000);
afterAll(() => lab?.stop());

function startMembers(layout) {
  beforeAll(async () => {
    cluster = await startEtcdMembers(lab, { members: 2, layout });
  }, 120_000);
  afterAll(() => cluster?.stop());
}
const ofEtcd = (items) => items.filter(({ area }) => area === 'etcd');
const findings = ({ result }) =>
  ofEtcd(result.findings).map(({ state, severity, rule, replicas }) => `${state} ${severity} ${rule} ${replicas}`);

/** A member's serving and peer certificates each have a finding, and the two are one group. */
function expectForBoth(rotawatch, finding: string) {
  expect(findings(rotawatch)).toEqual([finding, finding]);
  expect(new Set(ofEtcd(rotawatch.result.findings).map(({ group }) => group)).size).toBe(1);
}

describe('real members laid out as on OpenShift', () => {
  startMembers('openshift');

  test('a check sees both certificates of each member, with one handshake for each, and the next makes none', async () => {
    const rotawatch = await watch(lab, { cover: ['etcd'] });
    const steps = [];
    await rotawatch.check(0, { full: true, trace: (step) => steps.push(step) });
    expect(findings(rotawatch)).toEqual([]);
    expect(ofEtcd(rotawatch.result.unknown)).toEqual([]);
    for (const member of cluster.members) {
      for (const use of ['serving', 'peer'] as const) {
        const { sha256 } = await member.served(use);
        expect(rotawatch.result.certificates.find(({ name }) => name === `etcd-${use}-${member.node}`)).toMatchObject({
          area: 'etcd',
          expected: { sha256 },
          served: [{ replica: member.name, sha256, stale: false }],
        });
      }
      expect(steps.filter((step) => step.startsWith(`handshake with ${member.host}:`))).toHaveLength(2);
    }
    // With no time passed, no member's turn has come.
    const again = [];
    const clock = () => Date.parse(rotawatch.result.checkedAt) + 999;
    await rotawatch.check(0, { clock, trace: (step) => again.push(step) });
    expect(again.filter((step) => cluster.members.some(({ host }) => step.includes(`with ${host}:`)))).toEqual([]);
  });

  test('a rotation that reaches both is silent; a member that misses one is one group of findings until it catches up', async () => {
    const rotawatch = await watch(lab, { cover: ['etcd'] });
    await cluster.rotate();
    await rotawatch.check(HOUR);
    expect(findings(rotawatch)).toEqual([]);

    cluster.hold(cluster.members[1]);
    await cluster.rotate();
    await rotawatch.check();
    expectForBoth(rotawatch, 'pending warning rotation-not-reflected etcd-master-1');
    await rotawatch.check(HOUR);
    expectForBoth(rotawatch, 'firing warning rotation-not-reflected etcd-master-1');
    expect(ofEtcd(rotawatch.result.findings)[0].remedy).toContain('patch etcd/cluster');

    cluster.release();
    await rotawatch.check();
    expect(findings(rotawatch)).toEqual([]);
  });

  test('without its Secrets, each member is still seen', async () => {
    const { result } = await watch(lab, { cover: ['etcd'], skip: ['secrets'] });
    expect(ofEtcd(result.certificates).map(({ expected, served }) => [expected, served.length])).toEqual(
      Array(4).fill([null, 1]),
    );
  });
});

describe('real members laid out as by kubeadm', () => {
  startMembers('kubeadm');

  test('members that differ raise nothing, and an expired one is named once', async () => {
    const rotawatch = await watch(lab, { cover: ['etcd'], profile: 'kubeadm' });
    expect(findings(rotawatch)).toEqual([]);
    expect(ofEtcd(rotawatch.result.certificates).map(({ name, served }) => `${name} ${served.length}`)).toEqual([
      'etcd-serving 2',
      'etcd-peer 2',
    ]);

    const [member] = cluster.members;
    await cluster.rotate({ notBefore: fromNow(-350 * DAY), notAfter: fromNow(15 * DAY) }, [member]);
    await rotawatch.check(HOUR);
    expectForBoth(rotawatch, 'firing warning renewal-overdue etcd-master-0');

    await cluster.rotate({ notBefore: fromNow(-366 * DAY), notAfter: fromNow(-DAY) }, [member]);
    await rotawatch.check();
    expectForBoth(rotawatch, 'firing critical certificate-expired etcd-master-0');
    expect(ofEtcd(rotawatch.result.findings)[0].remedy).toContain('kubeadm certs renew etcd-server');

    // The remedy says that no restart is needed.
    await cluster.rotate({}, [member]);
    await until('it is repaired', () => rotawatch.check().then(() => findings(rotawatch).length === 0));
  });

  test('where no pod shows etcd, it is not covered and says why', async () => {
    const { result } = await watch(lab, { cover: ['etcd'], profile: 'eks' });
    expect(ofEtcd(result.notCovered)).toMatchObject([{ subject: 'members of etcd', cause: 'the provider hides them' }]);
  });
});

test('no Secret of etcd is granted unless its namespace is named', () => {
  const secrets = etcd.permissions(undefined, PROFILES.openshift).filter(({ resource }) => resource === 'secrets');
  expect(secrets).toMatchObject([{ tier: 'secrets-in', caveat: expect.stringContaining('all that etcd holds') }]);
});
