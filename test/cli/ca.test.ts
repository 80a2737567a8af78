import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/model/time.ts';
import { type Lab, startLab, until } from '../lab/index.ts';
import { pem } from '../lab/pki.ts';
import { gate } from '../scenarios/ca-gate.ts';
import { watch } from '../scenarios/watch.ts';
import { administrator } from '../shared/commands/rbac/administrator.ts';
import { newHome } from './run.ts';

const PAST_GRACE = 50 * MINUTE;
const ROOT_CA = '/api/v1/namespaces/kube-system/configmaps';

const home = newHome();
let lab: Lab;
let ca: Awaited<ReturnType<Lab['beginCaRotation']>>;
let watcher: Awaited<ReturnType<typeof watch>>;

const args = (kubeconfig, ...more) => [
  'ca',
  '--kubeconfig',
  kubeconfig,
  '--new',
  ca.newFile,
  '--timeout',
  '2m',
  ...more,
];

beforeAll(async () => {
  lab = await startLab({ layout: 'kubeadm', apiservers: 2, schedulers: 0 });
  ca = await lab.beginCaRotation();
  watcher = await watch(lab, { timeout: 2 * MINUTE });
}, 300_000);
afterAll(() => Promise.all([lab?.stop(), home.remove()]));

test('an apiserver that misses the new CA is named by ca and by check, until it catches up', async () => {
  const [first, late] = [lab.apiserver(0), lab.apiserver(1)];
  await ca.trust([first, 'kubeconfig']);
  expect([await first.accepts(ca.clients.next), await late.accepts(ca.clients.next)]).toEqual([true, false]);

  const proof = await home.run(args(ca.newKubeconfig, '--step', 'trust', '--format', 'json'));
  const [cluster] = JSON.parse(proof.stdout).clusters;
  expect([proof.code, cluster.proven, cluster.steps.map(({ step }) => step)]).toEqual([
    1,
    [first.name],
    ['trust', 'reissue', 'drop'],
  ]);
  expect(cluster.steps[0].blockers).toContainEqual({
    subject: 'kube-apiserver',
    replica: late.name,
    reason: 'refuses-new-client',
    cause: 'It answers 401 to a client certificate of the new CA.',
  });
  await watcher.check();
  expect(await watcher.check(PAST_GRACE)).toEqual([`firing trust-not-reflected ${late.name}`]);

  const waiting = await home.start(args(lab.kubeconfig, '--step', 'trust', '--wait', '5m', '--interval', '1s'));
  await until('it waits for that one', () => waiting.soFar.stderr.includes(`trust: waiting for ${late.name}`));
  await ca.trust(late);
  const { code, stdout, stderr } = await waiting.done;
  expect([code, stderr]).toEqual([0, expect.stringContaining('trust: done')]);
  expect(stdout).toMatch(/NO BLOCKER SEEN up to the step trust[\s\S]*Clients outside the cluster/);
  expect(stdout).not.toMatch(/\bsafe/i);
  expect(await watcher.check()).toEqual([]);
  expect(watcher.sent).toEqual(['firing trust-not-reflected', 'resolved trust-not-reflected']);
});

test('bundles are an opt-in: without it one request is refused, doctor is ready, and strict is no stricter', async () => {
  const admin = administrator(lab, home);
  const following = ({ options }) => options.find(({ tier }) => tier === 'trust-bundles')?.state;
  const blindspots = async (skip) => {
    const { result } = await watch(lab, {
      kubeconfig: admin.kubeconfig,
      timeout: 2 * MINUTE,
      skip,
      policy: { strict: true },
    });
    return [result.status, result.unknown, result.notCovered];
  };
  await lab.api('POST', ROOT_CA, { metadata: { name: 'kube-root-ca.crt' }, data: { 'ca.crt': pem(ca.old, ca.next) } });
  await admin.grant();
  await admin.rotawatch('credential', '-o', admin.kubeconfig);
  expect(following(await admin.diagnosisWhen('it is ready', ({ status }) => status === 'ready'))).toBe('not granted');
  const { stdout } = await home.run(['doctor', '--kubeconfig', admin.kubeconfig]);
  expect(stdout).toMatch(
    /Optional, and not in use.*trust-bundles: not granted \(rotawatch rbac --add\s+--trust-bundles\)/s,
  );
  const asked = await admin.requests({ skip: [] });
  expect(asked.filter(({ resource }) => resource === 'configmaps').map(({ name }) => name)).toEqual([
    'kube-root-ca.crt',
  ]);
  expect(await blindspots([])).toEqual(await blindspots(['trust-bundles']));
  const without = await gate(admin.kubeconfig, ca, 'trust');
  expect([without.status, without.notSeen.join()]).toEqual(['clear', expect.stringContaining('--trust-bundles')]);

  await admin.grant('--trust-bundles');
  await admin.diagnosisWhen('it is granted', (diagnosis) => following(diagnosis) === 'granted');
  await until('both bundles are read', async () => (await gate(admin.kubeconfig, ca, 'trust')).seen.bundles === 2);
});

test('the old CA is dropped while one replica serves a leaf of it: one finding names that replica', async () => {
  const [first, late] = [lab.apiserver(0), lab.apiserver(1)];
  await ca.reissue([first, 'kubeconfig']);
  const blocked = await home.run(args(lab.kubeconfig));
  expect(blocked).toMatchObject({ code: 1, stdout: expect.stringContaining('BLOCKED at the step reissue') });
  expect(blocked.stdout).toContain(`- ${late.name} (kube-apiserver-serving)\n         It serves serial`);

  await ca.drop([first, late]);
  // No controller manager runs here to write it.
  await lab.api('PATCH', `${ROOT_CA}/kube-root-ca.crt`, { data: { 'ca.crt': pem(ca.next) } });
  await watcher.check();
  expect(await watcher.check(PAST_GRACE)).toEqual([`firing certificate-untrusted ${late.name}`]);
  await ca.drop('kubeconfig');
  expect(await watcher.check()).toEqual([`firing certificate-untrusted ${late.name}`]);
  expect(watcher.sent.slice(2)).toEqual(['firing certificate-untrusted']);
});
