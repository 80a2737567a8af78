import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/model/time.ts';
import { type Lab, startLab } from '../lab/index.ts';
import { createCa, issue, pem } from '../lab/pki.ts';
import { createTrustBundle, manageCertificate, startEtcdMembers, startWebhook } from '../lab/workloads/index.ts';
import { gate } from './ca-gate.ts';
import { names, watch } from './watch.ts';

const LONG = 20 * MINUTE;
const PATIENT = { timeout: 2 * MINUTE };
const PAST_GRACE = 50 * MINUTE;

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
