import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/model/time.ts';
import { bundle } from '../cli/run.ts';
import { type Lab, startLab, until } from '../lab/index.ts';
import { describeTier2, startNodeLab } from '../lab/node/index.ts';
import { createCa, issue, pem } from '../lab/pki.ts';
import { createTrustBundle, manageCertificate, startEtcdMembers, startWebhook } from '../lab/workloads/index.ts';
import { gate } from './ca-gate.ts';
import { names, watch } from './watch.ts';

const LONG = 20 * MINUTE;
const PATIENT = { timeout: 2 * MINUTE };
const PAST_GRACE = 50 * MINUTE;

describe.each([
  ['a new subject', false],
  ['the same subject', true],
])('a whole rotation of the cluster CA, with %s', (_, sameSubject) => {
  let lab: Lab;
  beforeAll(async () => {
    lab = await startLab({ layout: 'kubeadm', schedulers: 1, controllerManagers: 1 });
  }, LONG);
  afterAll(() => lab?.stop());

  test(
    'each gate opens only with the last party, no client is refused, and no notice is sent',
    async () => {
      const ca = await lab.beginCaRotation({ sameSubject });
      const watcher = await watch(lab, PATIENT);
      const apiservers = [0, 1, 2].map((index) => lab.apiserver(index));
      for (const step of ['trust', 'reissue', 'drop']) {
        for (const party of ca.parties) {
          const before = await gate(lab.kubeconfig, ca, step);
          expect([step, party.name ?? party, before.status]).toEqual([step, party.name ?? party, 'blocked']);
          // The kubeconfig comes last, so what is asked here is that the party itself is named.
          const isSeen =
            apiservers.includes(party) || (party.component === 'kube-controller-manager' && step !== 'reissue');
          if (isSeen) expect(before.blocked[step]).toContain(party.name);
          await ca[step](party);
          await watcher.check();
          const client = step === 'trust' ? ca.clients.old : ca.clients.next;
          expect(await Promise.all(apiservers.map((each) => each.accepts(client)))).toEqual([true, true, true]);
        }
        let after: Awaited<ReturnType<typeof gate>>;
        const isOpen = async () => {
          after = await gate(lab.kubeconfig, ca, step);
          return after.status === 'clear';
        };
        await until(`the gate of ${step} opens`, isOpen, { intervalMs: 2000, timeoutMs: MINUTE }).catch(() => {});
        expect(after.steps.find((each) => each.step === step)).toMatchObject({ blockers: [], unsettled: [] });
        expect(after).toMatchObject({
          status: 'clear',
          proven: step === 'trust' ? [] : apiservers.map(({ name }) => name),
        });
      }
      expect(await watcher.check()).toEqual([]);
      expect(watcher.sent).toEqual([]);
      const changes = (await watcher.events('trust')).filter(({ holder }) => holder === apiservers[2].name);
      expect(changes.map(({ added, removed }) => added.length - removed.length).filter(Boolean)).toEqual([1, -1]);
    },
    LONG,
  );
});

describe('beyond the control plane', () => {
  let lab: Lab;
  beforeAll(async () => {
    lab = await startLab({ apiservers: 1, schedulers: 0 });
  }, LONG);
  afterAll(() => lab?.stop());

  test(
    'a real etcd, which reloads leaves but not CAs, is named until it restarts',
    async () => {
      const etcd = await startEtcdMembers(lab);
      try {
        const spec = { ...PATIENT, cover: ['etcd'] };
        const watcher = await watch(lab, spec);
        const next = await createCa({ commonName: 'etcd-signer-2' });
        const files = { oldFile: join(lab.folder, 'etcd-old.crt'), newFile: join(lab.folder, 'etcd-new.crt') };
        writeFileSync(files.oldFile, pem(etcd.ca));
        writeFileSync(files.newFile, pem(next));
        await etcd.trust(etcd.ca, next);
        const blocked = async () => (await gate(lab.kubeconfig, files, 'trust', spec)).blocked.trust;
        expect((await blocked()).join()).toBe(names(...etcd.members));

        const [first, second, last] = etcd.members;
        for (const member of [first, second]) await member.restart();
        const client = await issue(next, { commonName: 'etcd-client' });
        expect([await first.accepts(client), await last.accepts(client)]).toEqual([true, false]);
        expect(await blocked()).toEqual([last.name]);
        await watcher.check();
        expect(await watcher.check(PAST_GRACE)).toEqual([`firing trust-not-reflected ${last.name}`]);

        await last.restart();
        expect(await gate(lab.kubeconfig, files, 'trust', spec)).toMatchObject({ status: 'clear' });
        expect(await watcher.check()).toEqual([]);
      } finally {
        await etcd.stop();
      }
    },
    LONG,
  );

  test(
    "OpenShift's cross-signed service CA rotation is silent, and a bundle that stays behind is named",
    async () => {
      const webhook = await startWebhook(lab);
      try {
        await lab.signWithServiceCa(webhook);
        const inWebhook = await lab.injectServiceCa(webhook);
        const inMap = await lab.injectServiceCa({ namespace: 'shop', name: 'service-cas' });
        await lab.injectServiceCa({ namespace: 'billing', name: 'service-cas' });
        const watcher = await watch(lab, { ...PATIENT, cover: ['webhooks', 'workloads'] });
        await lab.rotateServiceCa({ crossSigned: true });
        await watcher.check();
        expect([await watcher.check(PAST_GRACE), watcher.sent]).toEqual([[], []]);

        inMap.hold();
        inWebhook.hold();
        await lab.rotateServiceCa({ crossSigned: true });
        await webhook.dropConnections();
        await webhook.call();
        await watcher.check();
        expect((await watcher.check(PAST_GRACE)).sort()).toEqual([
          'firing trust-not-reflected shop/service-cas',
          expect.stringMatching(/^firing trust-not-reflected the caBundle of ValidatingWebhookConfiguration \S+$/),
        ]);
        await Promise.all([inMap.release(), inWebhook.release()]);
        expect(await watcher.check()).toEqual([]);
      } finally {
        await webhook.stop();
      }
    },
    LONG,
  );

  test(
    "a copy of trust-manager's that stays behind is named, and cert-manager's stuck injector pages once",
    async () => {
      const [old, next] = [await createCa({ commonName: 'old' }), await createCa({ commonName: 'new' })];
      const trusted = await createTrustBundle(lab, [old]);
      const webhook = await startWebhook(lab, { name: 'managed', namespace: 'managed' });
      try {
        const managed = await manageCertificate(lab, webhook);
        const injected = await managed.inject(webhook);
        const watcher = await watch(lab, { ...PATIENT, cover: ['webhooks', 'workloads'] });
        expect(watcher.result.findings).toEqual([]);
        trusted.hold('billing');
        await trusted.set(old, next);
        injected.hold();
        await managed.issue({ issuer: next });
        await watcher.check();
        expect(await watcher.check(PAST_GRACE)).toEqual([
          expect.stringMatching(/^firing certificate-untrusted /),
          'firing trust-not-reflected billing/company-cas',
        ]);
        expect(watcher.result.findings[0].evidence.join()).toContain('The bundle Certificate managed/managed has not');
        await Promise.all([trusted.release(), injected.release()]);
        expect(await watcher.check()).toEqual([]);
      } finally {
        await webhook.stop();
      }
    },
    LONG,
  );
});

describeTier2(describe)('kubeadm with a real kubelet', () => {
  test(
    'client CAs are read by port-forward too, and nothing is concluded from the kubelet',
    async () => {
      const lab = await startNodeLab({ nodes: 1 });
      try {
        const file = join(lab.folder, 'new.crt');
        writeFileSync(file, pem(await createCa({ commonName: 'new' })));
        const args = [
          'ca',
          '--new',
          file,
          '--step',
          'trust',
          '--cover',
          'nodes',
          '--timeout',
          '2m',
          '--format',
          'json',
        ];
        const ran = await lab.exec([process.execPath, await bundle(), ...args], { cwd: lab.folder });
        const [{ steps, notSeen }] = JSON.parse(ran.stdout).clusters;
        const named = steps[0].blockers
          .filter(({ cause }) => cause.startsWith('It accepts'))
          .map(({ subject }) => subject);
        expect([ran.code, named]).toEqual([1, ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler']]);
        expect(notSeen).toContainEqual(expect.stringContaining('before 1.36'));
      } finally {
        await lab.stop();
      }
    },
    LONG,
  );
});
