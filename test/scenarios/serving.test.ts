import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { accessOpener } from '../../shared/access/open.ts';
import { DAY, fromNow, HOUR, type Lab, MINUTE, REASONS, startLab, until } from '../lab/index.ts';
import { names, watch } from './watch.ts';

let lab: Lab;
beforeAll(async () => {
  lab = await startLab({ audit: true });
});
afterEach(() => lab.release());
afterAll(() => lab?.stop());

describe('a real control plane laid out as OpenShift', () => {
  test('is detected, and every certificate is followed to every replica', async () => {
    const { result } = await watch(lab);
    expect(result).toMatchObject({ profile: 'openshift', status: 'compliant', unknown: [] });
    const served = result.certificates.filter(({ served }) => served.length > 0);
    expect(served.map(({ served }) => served.length)).toEqual([3, 3, 3, 3, 3, 3, 2]);
    for (const { expected, served: each } of served)
      for (const { sha256 } of each) expect(sha256).toBe(expected.sha256);
    expect(result.replicas.map(({ metrics }) => metrics)).toEqual([true, true, true, true, true]);
  });

  test('a check reads each object and list once, also those that several parts need', async () => {
    const own = () => lab.auditLog().filter(({ userAgent }) => userAgent === 'rotawatch');
    const earlier = new Set(own().map(({ auditID }) => auditID));
    await watch(lab, { cover: ['nodes'] });
    const paths = own()
      .filter(({ auditID, objectRef, verb }) => !earlier.has(auditID) && objectRef && verb !== 'create')
      .map(({ requestURI }) => requestURI.replace(/[?&]limit=\d+/, ''));
    expect(paths).toEqual([...new Set(paths)]);
    expect(paths).toEqual(
      expect.arrayContaining([
        '/api/v1/namespaces/openshift-service-ca/configmaps/signing-cabundle',
        '/apis/config.openshift.io/v1/infrastructures/cluster',
        '/apis/certificates.k8s.io/v1/certificatesigningrequests',
        ...[0, 1, 2].map((index) => `/api/v1/nodes/master-${index}`),
      ]),
    );
  });

  test.each(['ecdsa', 'rsa'])(
    'incident C with %s: pending, one notice naming the other two, and one more when repaired',
    async (keyType) => {
      const rotawatch = await watch(lab);
      const behind = [lab.apiserver(1), lab.apiserver(2)];
      lab.hold(...behind);
      const next = await lab.rotate('named', { keyType });
      expect(await rotawatch.check()).toEqual([`pending rotation-not-reflected ${names(...behind)}`]);
      expect(await rotawatch.check(9 * MINUTE)).toEqual([`pending rotation-not-reflected ${names(...behind)}`]);
      for (let each = 0; each < 3; each++)
        expect(await rotawatch.check(2 * MINUTE)).toEqual([`firing rotation-not-reflected ${names(...behind)}`]);
      expect(rotawatch.result.findings[0]).toMatchObject({
        stage: 'replica',
        expected: { serial: next.serial.toUpperCase() },
        remedy: expect.stringContaining('forceRedeploymentReason'),
      });

      await lab.release();
      expect(await rotawatch.check(MINUTE)).toEqual([]);
      expect(rotawatch.sent).toEqual(['firing rotation-not-reflected', 'resolved rotation-not-reflected']);
    },
  );

  test('twenty rotations in a row, with checks running meanwhile, send nothing', async () => {
    const rotawatch = await watch(lab, { policy: { grace: { reload: MINUTE } } });
    let rotations = 0;
    const rotating = async () => {
      for (; rotations < 20; rotations++) await lab.rotate(rotations % 2 ? 'named' : 'external-loadbalancer');
    };
    const checking = async () => {
      while (rotations < 20)
        await Promise.all([rotawatch.check(), watch(lab).then(({ sent }) => rotawatch.sent.push(...sent))]);
    };
    await Promise.all([rotating(), checking()]);
    expect([await rotawatch.check(HOUR), rotawatch.sent]).toEqual([[], []]);
  });

  test("a rotation between reading the Secret and greeting the replicas is not taken for last week's", async () => {
    await lab.backdate('named', fromNow(-7 * DAY));
    const next = await lab.mint('named');
    await Promise.all(lab.apiservers.map((each) => lab.install(each, 'named', next)));
    const rotawatch = await watch(lab, { policy: { recordOnly: true } });
    expect(rotawatch.result.findings).toMatchObject([{ state: 'firing' }]);

    // The same again, but the Secret catches up just before the second look.
    rotawatch.cluster.key = 'again';
    let caughtUp: Promise<unknown> | undefined;
    let looks = 0;
    const openAccess = async (...args) => {
      if (++looks === 2) caughtUp = lab.rotate('named', { to: next });
      await caughtUp;
      return accessOpener({ allowLocal: true })(...args);
    };
    expect([await rotawatch.check(0, { openAccess }), looks]).toEqual([[], 2]);
  });

  test('a Secret whose key does not match is unusable, and nobody is told to restart', async () => {
    const rotawatch = await watch(lab);
    await lab.rotate('named', { wrongKey: true });
    await rotawatch.check();
    expect(await rotawatch.check(11 * MINUTE)).toEqual([`firing certificate-unusable ${names(...lab.apiservers)}`]);
    expect(rotawatch.result.findings[0].remedy).not.toMatch(/redeploy|revision|restart/i);
    await lab.rotate('named');
    expect([await rotawatch.check(), rotawatch.sent.length]).toEqual([[], 2]);
  });

  test('a copy that did not follow its source is the stage where the rotation stopped', async () => {
    const rotawatch = await watch(lab);
    lab.holdCopy('named');
    await lab.rotate('named');
    await rotawatch.check();
    await rotawatch.check(11 * MINUTE);
    expect(rotawatch.result.findings).toMatchObject([
      { state: 'firing', stage: 'copy', summary: expect.stringContaining('user-serving-cert-000') },
    ]);
    await lab.releaseCopy('named');
    expect(await rotawatch.check()).toEqual([]);
  });

  test('rotations that come faster than grace still expose a stuck replica', async () => {
    const rotawatch = await watch(lab);
    lab.hold(lab.apiserver(0));
    for (let each = 0; each < 4; each++) {
      await lab.rotate('internal-loadbalancer');
      await rotawatch.check();
      await rotawatch.check(3 * MINUTE);
    }
    expect(await rotawatch.check()).toEqual([`firing rotation-not-reflected ${lab.apiserver(0).name}`]);
  });

  test('a stale replica that stops answering is unknown, and its finding stays open', async () => {
    const rotawatch = await watch(lab);
    const stale = lab.apiserver(2);
    lab.hold(stale);
    await lab.rotate('named', { serial: lab.current('named').serial });
    await rotawatch.check();
    await rotawatch.check(11 * MINUTE);
    await lab.hide('closed', [stale]);
    expect(await rotawatch.check(MINUTE)).toContain(`firing rotation-not-reflected ${stale.name}`);
    expect(rotawatch.result.unknown).toMatchObject([
      { subject: 'kube-apiserver on master-2', cause: expect.stringContaining('refused') },
    ]);
    for (const _ of [1, 2]) await rotawatch.check(8 * MINUTE);
    await lab.reveal();
    expect(await rotawatch.check(MINUTE)).toEqual([`firing rotation-not-reflected ${stale.name}`]);
    expect(rotawatch.sent).toEqual([
      'firing rotation-not-reflected',
      'firing not-observable',
      'resolved not-observable',
    ]);
  });

  test.each(['closed', 'silent'])(
    'with only the balancer reachable and the replicas %s, incident C is still caught',
    async (how) => {
      await lab.hide(how);
      try {
        const accept = [{ component: ['kube-scheduler', 'kube-controller-manager'], reason: 'firewalled' }];
        const rotawatch = await watch(lab, { timeout: 10_000, policy: { accept } });
        expect(rotawatch.result).toMatchObject({ status: 'compliant', unknown: [] });
        expect(rotawatch.result.notCovered.map(({ subject }) => subject)).toContain('kube-scheduler on master-0');
        lab.hold(lab.apiserver(1), lab.apiserver(2));
        await lab.rotate('named');
        await rotawatch.check();
        expect(await rotawatch.check(11 * MINUTE)).toEqual([
          `firing rotation-not-reflected 127.0.0.1:${lab.balancerPort}`,
        ]);
        await lab.release();
        for (let each = 0; each < 3; each++) await rotawatch.check(MINUTE);
        expect(rotawatch.sent).toEqual(['firing rotation-not-reflected', 'resolved rotation-not-reflected']);
      } finally {
        await lab.reveal();
      }
    },
  );

  test('explicit endpoints are compared with their Secret, or else with each other', async () => {
    const endpoint = {
      component: 'kube-apiserver',
      serverName: lab.serverName('named'),
      addresses: lab.apiservers.map(({ address }) => address),
    };
    const secret = { namespace: 'openshift-config', name: 'api-cert', key: 'tls.crt' };
    const watchers = [
      await watch(lab, { profile: 'none', endpoints: [{ ...endpoint, name: 'public-api', secret }] }),
      await watch(lab, { profile: 'none', endpoints: [{ ...endpoint, name: 'public-api' }] }),
      await watch(lab, { endpoints: [{ ...endpoint, name: 'public-api', secret }] }),
    ];
    expect(watchers.map(({ result }) => [result.status, result.replicas.length])).toEqual([
      ['compliant', 3],
      ['compliant', 3],
      ['compliant', 5],
    ]);
    lab.hold(lab.apiserver(1));
    await lab.rotate('named');
    const found = [];
    for (const each of watchers) found.push(await each.check().then(() => each.check(11 * MINUTE)));
    const { address } = lab.apiserver(1);
    expect(found).toEqual([
      [`firing rotation-not-reflected ${address}`],
      [`firing replicas-disagree ${address}`],
      [`firing rotation-not-reflected ${address}`],
    ]);
  });

  test('incident A: a scheduler that keeps its old serving-cert is reported, and its metrics are read throughout', async () => {
    const rotawatch = await watch(lab);
    const metricsRead = () =>
      rotawatch.result.replicas.filter(({ component, metrics }) => component === 'kube-scheduler' && metrics).length;
    expect(metricsRead()).toBe(2);
    await lab.rotate('scheduler-serving');
    const rollout = await lab.beginRollout('kube-scheduler', REASONS.servingCert);
    await rollout.step();
    await until('the new scheduler serves its metrics', () => rotawatch.check().then(() => metricsRead() === 2));
    expect(await rotawatch.check(44 * MINUTE)).toEqual([`pending rotation-not-reflected ${lab.scheduler(1).name}`]);
    expect(await rotawatch.check(2 * MINUTE)).toEqual([`firing rotation-not-reflected ${lab.scheduler(1).name}`]);
    expect(metricsRead()).toBe(2);

    await rollout.finish();
    await until('it is compliant', () => rotawatch.check().then(() => rotawatch.result.status === 'compliant'));
    expect([metricsRead(), rotawatch.sent]).toEqual([
      2,
      ['firing rotation-not-reflected', 'resolved rotation-not-reflected'],
    ]);
    expect((await rotawatch.events('restart')).map(({ cause }) => cause)).toEqual(['rotation', 'rotation']);
  });

  test('an expired apiserver certificate is reported with its dates, and gets no credential', async () => {
    const rotawatch = await watch(lab);
    const good = lab.current('external-loadbalancer');
    const expired = await lab.mint('external-loadbalancer', { notBefore: fromNow(-2 * DAY), notAfter: fromNow(-DAY) });
    await Promise.all(lab.apiservers.map((each) => lab.install(each, 'external-loadbalancer', expired)));
    const steps = [];
    expect(await rotawatch.check(0, { trace: (step) => steps.push(step) })).toEqual([
      `firing certificate-expired 127.0.0.1:${lab.balancerPort}`,
    ]);
    expect(steps.filter((step) => /GET|client certificate/.test(step))).toEqual([]);
    await Promise.all(lab.apiservers.map((each) => lab.install(each, 'external-loadbalancer', good)));
    expect([await rotawatch.check(), rotawatch.sent]).toEqual([
      [],
      ['firing certificate-expired', 'resolved certificate-expired'],
    ]);
  });

  test('one Secret that holds no certificate is unknown, with the reason, and the rest are checked', async () => {
    const path = `/api/v1/namespaces/${lab.secret('localhost').replace('/', '/secrets/')}`;
    await lab.api('PATCH', path, { data: { 'tls.crt': btoa('not a certificate') } });
    const { result } = await watch(lab);
    expect(result.unknown).toMatchObject([
      { subject: `Secret ${lab.secret('localhost')}`, cause: expect.stringContaining('holds no certificate') },
    ]);
    expect(result.certificates.filter(({ expected, served }) => expected && served.length > 0)).toHaveLength(6);
    await lab.rotate('localhost');
  });
});
