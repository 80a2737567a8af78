import { describe, expect, test } from '@jest/globals';
import { parseConfig } from '../../shared/config/load.ts';
import { publishName } from '../lab/dns.ts';
import { createCa, DAY, fromNow, HOUR, MINUTE } from '../lab/pki.ts';
import { forecastFrom } from '../shared/report/forecast-of.ts';
import { balancerScene, HOST, named } from './balancers-scene.ts';

const { aws, acm, leaf, balancer, ingress, watching, visit } = balancerScene();
const PAST_GRACE = 6 * HOUR + MINUTE;
const SOON = 11 * MINUTE;
const IMPORTED = { type: 'IMPORTED' } as const;
const OTHER = 'blog.example.test';

/** One Ingress on an ALB of its own. */
async function store(left = 150, facts = {}, options = {}) {
  const certificate = await acm([HOST], left, facts, options);
  const alb = await balancer([certificate]);
  await ingress(alb);
  return { certificate, alb };
}

describe('a renewal by ACM', () => {
  test('that reaches every address within hours sends nothing', async () => {
    const { certificate, alb } = await store(44, { renewal: { status: 'PENDING_AUTO_RENEWAL' } });
    const watcher = await watching();
    expect(watcher.result).toMatchObject({ status: 'compliant', notCovered: [] });
    expect(watcher.found()).toMatchObject([
      { name: named(), proof: 'proven', area: 'balancers', namespace: 'shop', source: certificate.arn },
    ]);
    await certificate.replace(await leaf([HOST], 197));
    await watcher.check();
    alb.deploy([alb.nodes[0]]);
    expect(await watcher.check(5 * HOUR)).toEqual([`pending rotation-not-reflected ${alb.nodes[1].address}`]);
    alb.deploy();
    expect(await watcher.check(2 * HOUR)).toEqual([]);
    expect(watcher.sent).toEqual([]);
    expect(await watcher.events('reflected')).toHaveLength(1);
    expect(alb.nodes.map(({ received }) => received).join('')).toBe('');
  });

  test("that has failed is told at once with ACM's reason, until a new certificate is attached", async () => {
    const { certificate, alb } = await store(44);
    const watcher = await watching();
    certificate.set({ renewal: { status: 'FAILED', reason: 'CAA_ERROR', updatedAt: new Date() } });
    expect(await watcher.check()).toEqual([`firing renewal-overdue ${alb.nodes.map(({ address }) => address)}`]);
    expect(watcher.result.findings).toMatchObject([
      { namespace: 'shop', severity: 'warning', summary: expect.stringContaining('failed to renew it (CAA_ERROR)') },
    ]);
    await alb.attach(await acm([HOST], 197));
    alb.deploy();
    expect(await watcher.check()).toEqual([]);
    expect(watcher.endings()).toEqual(['repaired']);
  });

  test.each([
    [{ status: 'FAILED', reason: 'CAA_ERROR' }, /expired at \S+, and ACM has failed to renew it \(CAA_ERROR\)\.$/],
    [{ status: 'PENDING_VALIDATION', unvalidated: [HOST] }, /expired at \S+, and its renewal by ACM waits for the/],
    [undefined, /expired at \S+\.$/],
  ])("that is %j keeps ACM's reason once the certificate has expired", async (renewal, summary) => {
    await store(-1, { renewal });
    const { result } = await watching();
    expect(result.findings).toMatchObject([{ rule: 'certificate-expired', summary: expect.stringMatching(summary) }]);
  });

  test('that waits for validation is told after an hour with the DNS record, also if ACM keeps trying', async () => {
    const { certificate } = await store(44);
    const watcher = await watching();
    const waiting = (ahead: number) =>
      certificate.set({ renewal: { status: 'PENDING_VALIDATION', unvalidated: [HOST], updatedAt: fromNow(ahead) } });
    waiting(0);
    expect(await watcher.check()).toEqual([expect.stringMatching(/^pending renewal-overdue/)]);
    waiting(HOUR);
    await watcher.check(HOUR + MINUTE);
    expect(watcher.sent).toEqual(['firing renewal-overdue']);
    const [{ summary, remedy }] = watcher.result.findings;
    expect(summary).toContain(`waits for the validation of ${HOST}`);
    expect(remedy).toMatch(/_\w+\.store\.example\.test\. CNAME _\w+\.acm-validations\.aws\./);
  });

  test('that has failed for a private certificate is started again by its remedy', async () => {
    const renewal = { status: 'FAILED', reason: 'PCA_ACCESS_DENIED' };
    const { certificate } = await store(58, { type: 'PRIVATE', renewal }, { life: 395 });
    expect((await watching()).result.findings[0].remedy).toContain(
      `aws acm renew-certificate --region us-east-1 --certificate-arn ${certificate.arn}`,
    );
  });

  test.each([
    ['AMAZON_ISSUED', 198, 42, 'compliant'],
    ['AMAZON_ISSUED', 198, 40, 'violation'],
    ['AMAZON_ISSUED', 90, 30, 'compliant'],
    ['PRIVATE', 395, 57, 'compliant'],
    ['PRIVATE', 395, 55, 'violation'],
  ])('of which ACM says nothing: %s for %d days, with %d left, is %s', async (type, life, left, status) => {
    await store(left, { type }, { life });
    expect((await watching()).result.status).toBe(status);
  });
});

describe('an imported certificate', () => {
  test('is overdue near its end, and a re-import repairs that', async () => {
    const { certificate, alb } = await store(20, IMPORTED, { life: 365 });
    const watcher = await watching();
    expect(watcher.sent).toEqual(['firing renewal-overdue']);
    expect(watcher.result.findings[0].remedy).toContain(
      `aws acm import-certificate --region us-east-1 --certificate-arn ${certificate.arn}`,
    );
    await certificate.replace(await leaf([HOST], 197));
    alb.deploy();
    expect(await watcher.check()).toEqual([]);
    expect(watcher.endings()).toEqual(['repaired']);
  });

  test('is not overdue at the point at which ACM renews its own', async () => {
    await store(35, IMPORTED, { life: 365 });
    expect((await watching()).result.status).toBe('compliant');
  });

  test('that has expired is critical', async () => {
    const { alb } = await store(-1, IMPORTED);
    expect(await visit(alb.nodes[0])).toBe('CERT_HAS_EXPIRED');
    const { result } = await watching();
    expect(result.findings).toMatchObject([{ rule: 'certificate-expired', state: 'firing', severity: 'critical' }]);
  });

  test('from a CA that clients do not know does not get hours of grace', async () => {
    const { certificate, alb } = await store(150, IMPORTED);
    const watcher = await watching();
    await certificate.replace(await leaf([HOST], 197, { issuer: await createCa({ notBefore: fromNow(-9 * DAY) }) }));
    alb.deploy();
    expect(await visit(alb.nodes[0])).toBe('SELF_SIGNED_CERT_IN_CHAIN');
    await watcher.check();
    await watcher.check(SOON);
    expect(watcher.sent).toEqual(['firing certificate-untrusted']);
  });
});

describe('an address that keeps the old certificate', () => {
  async function stuck(more = {}, count = 2) {
    const certificate = await acm([HOST], 100, IMPORTED);
    const alb = await balancer([certificate], { count });
    await ingress(alb);
    const watcher = await watching(more);
    await certificate.replace(await leaf([HOST], 197));
    alb.deploy(alb.nodes.slice(1));
    await watcher.check();
    return { certificate, alb, watcher, stale: alb.nodes[0] };
  }

  test('is named after six hours, and a second fault is told while that is open', async () => {
    const { certificate, alb, watcher, stale } = await stuck();
    expect(await visit(stale)).not.toBe(certificate.current.sha256);
    expect(await watcher.check(PAST_GRACE)).toEqual([`firing rotation-not-reflected ${stale.address}`]);
    await ingress(alb, [OTHER], { name: 'blog' });
    await watcher.check();
    await watcher.check(SOON);
    expect(watcher.sent).toEqual(['firing rotation-not-reflected', 'firing certificate-unusable']);
    alb.deploy();
    expect(await watcher.check()).toEqual(['firing certificate-unusable']);
    expect(watcher.endings()).toEqual(['repaired']);
  });

  test('is found among more than the eight that a name gives', async () => {
    const { watcher, stale } = await stuck({}, 11);
    expect(await watcher.check(PAST_GRACE)).toEqual([`firing rotation-not-reflected ${stale.address}`]);
    expect(watcher.found()[0].served).toHaveLength(11);
  });

  test('passes its clock and its finding to the addresses that replace it', async () => {
    const { alb, watcher, stale } = await stuck();
    const second = await alb.addNode(stale.serving);
    await alb.removeNode(stale);
    await watcher.check(5 * HOUR);
    expect(await watcher.check(HOUR + MINUTE)).toEqual([`firing rotation-not-reflected ${second.address}`]);

    const third = await alb.addNode({ plain: true });
    await alb.removeNode(second);
    await watcher.check();
    expect(watcher.endings()).toEqual([]);
    alb.deploy([third]);
    expect(await watcher.check()).toEqual([]);
    expect([watcher.sent.length, watcher.endings()]).toEqual([2, ['repaired']]);
  });

  test.each([
    ['grace: 1m', 'pending'],
    ['grace: { provider: 10m }', 'firing'],
    ['overrides: [{ area: balancers, grace: 10m }]', 'firing'],
  ])('with %s is %s after 11 minutes', async (setting, state) => {
    const [{ policy }] = parseConfig(`${setting}\nclusters: [{ name: lab, context: lab }]`, 'rotawatch.yaml').clusters;
    const { watcher, stale } = await stuck({ policy });
    expect(await watcher.check(SOON)).toEqual([`${state} rotation-not-reflected ${stale.address}`]);
  });

  test('stays at fault while AWS cannot be read, and the loss is unknown', async () => {
    const { watcher, stale } = await stuck();
    const allow = aws().deny();
    await watcher.check(5 * HOUR);
    expect(watcher.result.status).toBe('unknown');
    allow();
    expect(await watcher.check(HOUR + MINUTE)).toEqual([`firing rotation-not-reflected ${stale.address}`]);
    aws().deny('DescribeCertificate');
    expect(await watcher.check()).toContain(`firing rotation-not-reflected ${stale.address}`);
    expect(watcher.endings()).toEqual([]);
    expect(await watcher.events('rotation')).toHaveLength(2);
  });

  test('keeps its finding when the host that named the certificate has gone', async () => {
    const certificate = await acm(['*.example.test'], 100, IMPORTED);
    const alb = await balancer([certificate]);
    await ingress(alb, [HOST, OTHER]);
    const watcher = await watching();
    await certificate.replace(await leaf(['*.example.test'], 197));
    await watcher.check();
    await watcher.check(PAST_GRACE);
    await ingress(alb, [OTHER]);
    await watcher.check();
    expect(watcher.result.findings).toMatchObject([{ state: 'firing', certificate: named(OTHER) }]);
    expect(watcher.sent).toEqual(['firing rotation-not-reflected']);
  });

  test('and lacks the name does not get hours of grace', async () => {
    const [byDefault, certificate] = [await acm([OTHER]), await acm()];
    const alb = await balancer([byDefault]);
    await alb.attach(byDefault, certificate);
    alb.deploy([alb.nodes[0]]);
    await ingress(alb);
    expect(await visit(alb.nodes[1])).toBe('ERR_TLS_CERT_ALTNAME_INVALID');
    const watcher = await watching();
    expect(await watcher.check(SOON)).toEqual([`firing certificate-untrusted ${alb.nodes[1].address}`]);
  });
});

describe('a listener', () => {
  test('with no certificate for a host is critical, until one is attached', async () => {
    const { certificate, alb } = await store();
    await ingress(alb, [HOST, OTHER]);
    expect(await visit(alb.nodes[0], OTHER)).toBe('ERR_TLS_CERT_ALTNAME_INVALID');
    const watcher = await watching();
    expect(await watcher.check(SOON)).toEqual(['firing certificate-unusable']);
    expect(watcher.result.findings).toMatchObject([{ severity: 'critical', certificate: named(OTHER) }]);
    expect(watcher.result.findings[0].remedy).toContain('alb.ingress.kubernetes.io/certificate-arn');
    const allow = aws().deny();
    await watcher.check();
    await watcher.check(SOON);
    expect(watcher.sent).toEqual(['firing certificate-unusable']);
    allow();
    await alb.attach(certificate, await acm(['*.example.test']));
    alb.deploy();
    expect(await visit(alb.nodes[0], OTHER)).toBe(alb.attached[1].current.sha256);
    expect(await watcher.check()).toEqual([]);
    expect(watcher.endings()).toEqual(['repaired']);
    expect(Object.values(watcher.proofs())).toEqual(['proven']);
  });

  test.each([
    ['within minutes', 0, ['firing certificate-unusable', 'resolved certificate-unusable']],
    ['later', SOON, ['firing certificate-unusable', 'firing certificate-untrusted', 'resolved certificate-untrusted']],
  ])('that gets a certificate for a host is repaired only when that is served, %s', async (_, delay, sent) => {
    const { certificate, alb } = await store();
    await ingress(alb, [HOST, OTHER]);
    const watcher = await watching();
    await watcher.check(SOON);
    await alb.attach(certificate, await acm([OTHER]));
    await watcher.check();
    await watcher.check(delay);
    expect(await visit(alb.nodes[0], OTHER)).toBe('ERR_TLS_CERT_ALTNAME_INVALID');
    expect([watcher.result.status, watcher.endings()]).toEqual(['violation', []]);
    alb.deploy();
    expect(await watcher.check()).toEqual([]);
    expect([watcher.sent, watcher.endings()]).toEqual([sent, ['repaired']]);
  });

  test('without the certificate that its Ingress names is a warning, and that ARN is not read', async () => {
    const { alb } = await store();
    const next = await acm([HOST], 197);
    await ingress(alb, [HOST], { names: [next] });
    const watcher = await watching();
    expect(aws().calls().GetCertificate).toBe(1);
    expect(await watcher.check(SOON)).toEqual(['firing rotation-not-reflected']);
    expect(watcher.result.findings).toMatchObject([
      { severity: 'warning', summary: expect.stringContaining(next.arn) },
    ]);
    await alb.attach(next);
    alb.deploy();
    expect(await watcher.check()).toEqual([]);
    expect(watcher.endings()).toEqual(['repaired']);
  });

  test('without the named certificate, which alone has the host, is one alert', async () => {
    const { alb } = await store();
    await ingress(alb, [OTHER], { name: 'blog', names: [await acm([OTHER])] });
    const watcher = await watching();
    expect(await watcher.check(SOON)).toHaveLength(2);
    expect(new Set(watcher.result.findings.map(({ group }) => group)).size).toBe(1);
  });

  test('that does not end TLS where its Ingress asks for that is critical, and is not dialled', async () => {
    const { alb } = await store();
    await alb.attach();
    const watcher = await watching();
    expect(await watcher.check(SOON)).toEqual(['firing certificate-unusable']);
    expect(alb.connections()).toBe(0);
  });

  test('whose only certificate for a host was revoked is critical', async () => {
    await store(150, { status: 'REVOKED' });
    expect(await (await watching()).check(SOON)).toEqual(['firing certificate-unusable']);
  });
});

describe('of several attached certificates that cover a host', () => {
  test('the one that is served is right and is judged', async () => {
    const [newer, served] = [await acm([HOST], 190), await acm(['*.example.test'], 100, IMPORTED)];
    const alb = await balancer([newer, served]);
    await ingress(alb);
    expect(await visit(alb.nodes[0])).toBe(served.current.sha256);
    const watcher = await watching();
    expect(await watcher.check(PAST_GRACE)).toEqual([]);
    expect(watcher.found()).toMatchObject([{ proof: 'proven', source: served.arn }]);
    await served.replace(await leaf(['*.example.test'], 10));
    alb.deploy();
    await watcher.check();
    expect(watcher.sent).toEqual(['firing renewal-overdue']);
  });

  test('the one that was served stays the source while no address answers', async () => {
    const served = await acm(['*.example.test'], 100);
    const alb = await balancer([await acm([HOST], 190), served]);
    await ingress(alb);
    const watcher = await watching();
    const rotations = await watcher.events('rotation');
    publishName(alb.dnsName, [])();
    await watcher.check();
    expect(watcher.found()).toMatchObject([{ proof: 'unseen', source: served.arn }]);
    publishName(alb.dnsName, [alb.nodes[0].host, alb.nodes[1].host]);
    await watcher.check();
    expect(await watcher.events('rotation')).toEqual(rotations);
  });

  test('a revoked one is critical while it is served', async () => {
    const [valid, revoked] = [await acm([HOST], 190), await acm(['*.example.test'], 100, { status: 'REVOKED' })];
    const alb = await balancer([valid, revoked]);
    await ingress(alb);
    expect(await visit(alb.nodes[0])).toBe(revoked.current.sha256);
    const watcher = await watching();
    expect(await watcher.check(SOON)).toEqual(['firing certificate-unusable']);
    const allow = aws().deny();
    expect(await watcher.check()).toContain('firing certificate-unusable');
    allow();
    await alb.attach(revoked, valid);
    alb.deploy();
    expect([await watcher.check(), watcher.endings()]).toEqual([[], ['repaired']]);
  });

  test('an expired one that is not served is no finding', async () => {
    const [expired, valid] = [await acm([HOST], -3, IMPORTED), await acm()];
    const alb = await balancer([expired, valid]);
    await ingress(alb);
    expect(await visit(alb.nodes[0])).toBe(valid.current.sha256);
    expect((await watching()).result.status).toBe('compliant');
  });

  test('an RSA and an ECDSA one are each followed', async () => {
    const rsa = await acm([HOST], 100, IMPORTED, { keyType: 'rsa' });
    const alb = await balancer([await acm([OTHER]), rsa, await acm()]);
    await ingress(alb);
    expect(await visit(alb.nodes[0], HOST, { sigalgs: 'rsa_pss_rsae_sha256' })).toBe(rsa.current.sha256);
    const watcher = await watching();
    expect(watcher.proofs()).toEqual({ [named()]: 'proven', [`${named()} (ECDSA)`]: 'proven' });
    await rsa.replace(await leaf([HOST], 197, { keyType: 'rsa' }));
    alb.deploy([alb.nodes[0]]);
    await watcher.check();
    expect(await watcher.check(PAST_GRACE)).toEqual([`firing rotation-not-reflected ${alb.nodes[1].address}`]);
    expect(watcher.result.findings[0].certificate).toBe(named());
  });
});

test('an attached certificate that no host uses is listed and not judged', async () => {
  const unused = await acm([OTHER], -3, IMPORTED);
  await ingress(await balancer([unused, await acm()]));
  const watcher = await watching({ policy: { strict: true } });
  expect(watcher.result.status).toBe('compliant');
  expect(watcher.gaps()).toMatch(new RegExp(`${unused.arn}: .*no host that is checked here uses it`));
});

test.each([
  [75, 1],
  [900, 0],
])('the forecast for a private certificate of ACM whose CA has %d days left', async (days, count) => {
  const root = await createCa({ commonName: 'root', notBefore: fromNow(-900 * DAY) });
  const dates = { notBefore: fromNow(-900 * DAY), notAfter: fromNow(days * DAY) };
  const issuer = await createCa({ commonName: 'subordinate', issuer: root, ...dates });
  await ingress(await balancer([await acm([HOST], 70, { type: 'PRIVATE' }, { issuer, life: 395 })]));
  const { risks } = forecastFrom(await (await watching()).store.load('lab'));
  const ofBalancers = risks.filter(({ area }) => area === 'balancers').map(({ risk }) => risk);
  expect(ofBalancers).toEqual(Array(count).fill('ca-ends-first'));
});
