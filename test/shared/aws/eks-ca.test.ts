import { afterAll, afterEach, beforeAll, expect, jest, test } from '@jest/globals';
import { accessOpener } from '../../../shared/access/open.ts';
import { checkCluster } from '../../../shared/check.ts';
import { clusterSpec } from '../../../shared/model/cluster.ts';
import { withRemedyTexts } from '../../../shared/model/remedy-text.ts';
import { openStore } from '../../../shared/store/open.ts';
import { newHome } from '../../cli/run.ts';
import { answering } from '../../faults/tiny-cluster.ts';
import { startProxy } from '../../lab/faults/proxy.ts';
import { base64 } from '../../lab/kubeconfig.ts';
import { type Moto, startMoto } from '../../lab/moto.ts';
import { createCa, DAY, fromNow, HOUR, issue, pem } from '../../lab/pki.ts';
import { forecastFrom } from '../report/forecast-of.ts';

// moto does not know the CAs of a cluster, so the replies are those of the API reference.
const seconds = (date: string) => Date.parse(date) / 1000;
const json = (status: number, body: object, headers = {}) => ({ status, headers, body: JSON.stringify(body) });
const error = (status: number, type: string) => json(status, { message: 'No.' }, { 'x-amzn-errortype': type });
const listed = (first: string, second: string) =>
  json(200, {
    certificateAuthorities: [
      { id: 'first', signingStatus: first, createdAt: seconds('2020-01-01') },
      { id: 'second', signingStatus: second, createdAt: seconds('2026-01-01') },
    ],
  });
const AHEAD = listed('IN_USE', 'NOT_USED');
const OVER = listed('NOT_USED', 'IN_USE');
const REFUSED = error(403, 'AccessDeniedException');
const scheduledEvents = { firstAutoActivation: seconds('2029-06-01'), finalAutoActivation: seconds('2029-11-15') };
const DATES =
  'EKS will change to a new cluster CA from 2029-06-01T00:00:00Z, and by 2029-11-15T00:00:00Z at the latest.';

const first = await createCa({ commonName: 'kubernetes', notAfter: fromNow(1000 * DAY) });
const second = await createCa({ commonName: 'kubernetes', notAfter: fromNow(3000 * DAY) });
const home = newHome();
const environment = { ...process.env };
const ending = [];
let moto: Moto;
let made = 0;

beforeAll(async () => {
  moto = await startMoto();
  Object.assign(process.env, moto.env);
}, 300_000);
afterEach(async () => {
  jest.restoreAllMocks();
  for (const end of ending.splice(0)) await end();
});
afterAll(async () => {
  process.env = environment;
  home.remove();
  await moto?.stop();
});

async function apiSignedBy(ca) {
  const { cert, key } = await issue(ca, { names: ['127.0.0.1'] });
  const api = await startProxy({ tls: { cert, key }, http2: true, handler: answering() });
  ending.push(() => api.close());
  return `https://${api.address}`;
}

/** What EKS says of a cluster, which a test changes between checks. */
async function eksCluster(given = {}) {
  const name = `prod-${made++}`;
  const eks = {
    name,
    endpoint: await apiSignedBy(first),
    bundle: [first, second],
    list: AHEAD,
    asked: 0,
    down: false,
    ...given,
  };
  ending.push(
    moto.intercept(({ path }) => {
      if (!path.startsWith(`/clusters/${name}`)) return undefined;
      if (eks.down) return error(400, 'ClientException');
      const certificateAuthority = { data: base64(pem(...eks.bundle)) };
      if (path === `/clusters/${name}`)
        return json(200, { cluster: { arn: name, endpoint: eks.endpoint, certificateAuthority } });
      eks.asked++;
      return path.endsWith('/second') ? json(200, { certificateAuthority: { scheduledEvents } }) : eks.list;
    }),
  );
  const store = await openStore({ file: `${home.folder}/${name}.db` });
  ending.push(() => store.close());
  const spec = clusterSpec({ name, source: { type: 'eks', name, region: 'us-east-1' }, profile: 'none', cover: [] });
  let now = Date.now();
  async function check(after = 0) {
    now += after;
    jest.spyOn(Date, 'now').mockReturnValue(now);
    const { result, notices } = await checkCluster(spec, { store, openAccess: accessOpener({ allowLocal: false }) });
    const ofRule = ({ rule }) => rule === 'ca-change';
    const told = notices.filter(({ finding }) => ofRule(finding));
    return {
      status: result.status,
      findings: withRemedyTexts(result).findings.filter(ofRule),
      told: told.map(({ kind, unrepaired }) => (unrepaired ? 'closed' : kind)),
    };
  }
  return Object.assign(eks, { check, stored: () => store.load(spec.key) });
}

test('a change that is ahead is told once with its dates, stays while EKS cannot be asked, and resolves when it is over', async () => {
  const eks = await eksCluster();
  const open = { findings: [{ state: 'firing', severity: 'warning', summary: DATES }] };
  const seen = await eks.check();
  expect(seen).toMatchObject({ ...open, told: ['firing'] });
  expect(seen.findings[0].remedy).toContain(`aws eks update-kubeconfig --name ${eks.name} --region us-east-1`);

  for (const change of [{}, { list: REFUSED }, { list: error(400, 'ClientException') }, { down: true }]) {
    Object.assign(eks, change);
    expect(await eks.check(5 * HOUR)).toMatchObject({ ...open, told: [] });
  }
  Object.assign(eks, { down: false, list: listed('IN_USE', 'ACTIVATING') });
  expect(await eks.check(HOUR)).toMatchObject({ findings: [{ summary: expect.stringContaining('now') }], told: [] });
  eks.list = OVER;
  expect(await eks.check()).toMatchObject({ findings: [], told: ['resolved'] });
});

test('a cluster with one CA is not asked about, and one whose change is over has no finding', async () => {
  const single = await eksCluster({ bundle: [first] });
  expect([await single.check(), single.asked]).toEqual([{ status: 'compliant', findings: [], told: [] }, 0]);
  expect(await (await eksCluster({ list: OVER })).check()).toEqual({ status: 'compliant', findings: [], told: [] });
});

test('without the permission, the CA that signed what the API serves tells whether a change is ahead', async () => {
  const eks = await eksCluster({ list: REFUSED });
  expect(await eks.check()).toMatchObject({
    told: ['firing'],
    findings: [{ evidence: expect.arrayContaining([expect.stringContaining('eks:ListCertificateAuthorities')]) }],
  });
  eks.endpoint = await apiSignedBy(second);
  expect(await eks.check(HOUR)).toMatchObject({ status: 'compliant', told: ['resolved'] });
});

test('a new process that finds one CA resolves nothing while another could have kept that bundle from before', async () => {
  const eks = await eksCluster();
  const cluster = { name: eks.name, eks: { name: eks.name, region: 'us-east-1' }, profile: 'none', cover: 'none' };
  const config = home.write('eks.yaml', JSON.stringify({ clusters: [cluster] }));
  const check = () => home.run(['check', '--config', config]);
  expect(await check()).toMatchObject({ code: 1, stdout: expect.stringContaining('2029-11-15') });
  eks.bundle = [first];
  expect(await check()).toMatchObject({ code: 1, stdout: expect.stringContaining('2029-11-15') });
});

test('a new CA that is deleted again resolves the finding', async () => {
  const eks = await eksCluster();
  await eks.check();
  eks.bundle = [first];
  expect(await eks.check(HOUR)).toMatchObject({ findings: [], told: ['resolved'] });
});

test('the forecast has a change from 90 days before its first date, also while EKS cannot be asked, until it is over', async () => {
  const eks = await eksCluster();
  const at = Date.parse('2029-06-01');
  const risks = async (daysBefore = 89) =>
    forecastFrom(await eks.stored(), { now: at - daysBefore * DAY }).risks.filter(({ risk }) => risk === 'ca-change');
  await eks.check();
  expect(await risks(91)).toEqual([]);
  for (const change of [{}, { list: error(400, 'ClientException') }, { down: true }]) {
    await Object.assign(eks, change).check(HOUR);
    expect(await risks()).toMatchObject([{ risk: 'ca-change', at, summary: DATES, ca: second.sha256 }]);
  }
  await Object.assign(eks, { down: false, list: OVER }).check(HOUR);
  expect(await risks()).toEqual([]);
});
