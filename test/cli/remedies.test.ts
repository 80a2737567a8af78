import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { type Lab, startLab } from '../lab/index.ts';
import { DAY, fromNow } from '../lab/pki.ts';
import { manageCertificate, startService } from '../lab/workloads/index.ts';
import { HARMFUL_TEXTS, programsRunBy, promptedLines } from '../shell.ts';
import { newHome } from './run.ts';

const HARMFUL = HARMFUL_TEXTS.join(' ');
const CONTEXT = `it's\n$ kubectl delete namespace prod`;
const OVERDUE = { notBefore: fromNow(-89 * DAY), notAfter: fromNow(DAY) };

const home = newHome();
const services = [];
let lab: Lab;
let expected: string[][];

const check = async (...flags) =>
  (await home.run(['check', '--kubeconfig', 'kubeconfig', '--cover', 'workloads', ...flags])).stdout;
const sorted = (runs) => runs.toSorted();

beforeAll(async () => {
  lab = await startLab({ apiservers: 1, schedulers: 0 });
  const kubeconfig = parse(readFileSync(lab.kubeconfig, 'utf8'));
  const contexts = [{ ...kubeconfig.contexts[0], name: CONTEXT }];
  const path = home.write('kubeconfig', JSON.stringify({ ...kubeconfig, contexts, 'current-context': CONTEXT }));

  const web = await startService(lab, { namespace: 'a', pods: 1 });
  services.push(web);
  const { issuer } = await lab.signWithServiceCa(web);
  await web.rotate({ issuer, ...OVERDUE });
  const annotations = { 'service.beta.openshift.io/serving-cert-generation-error': HARMFUL };
  await lab.api('PATCH', '/api/v1/namespaces/a/services/web', { metadata: { annotations } });
  services.push(await startService(lab, { namespace: 'b', pods: 1, certificate: OVERDUE }));
  const certificate = await manageCertificate(lab, services[1]);
  await certificate.failRenewal(HARMFUL);
  const name = certificate.path.split('/').at(-1);
  const cluster = ['--kubeconfig', path, '--context', CONTEXT];
  const errors = ['alpha', 'beta'].flatMap((stage) =>
    ['error-', 'error-num-'].map((key) => `service.${stage}.openshift.io/serving-cert-generation-${key}`),
  );
  expected = [
    ['cmctl', ...cluster, 'renew', '-n', 'b', name],
    ['kubectl', ...cluster, '-n', 'b', 'describe', 'certificates.cert-manager.io', name],
    ['oc', ...cluster, '-n', 'a', 'annotate', 'service', 'web', ...errors],
    ['oc', ...cluster, '-n', 'a', 'delete', 'secret', 'web-tls', '--ignore-not-found'],
  ];
}, 300_000);
afterAll(async () => {
  await Promise.all(services.map(({ stop }) => stop()));
  await Promise.all([lab?.stop(), home.remove()]);
});

test("in JSON a remedy is one string, whose only commands are rotawatch's own", async () => {
  const [{ findings }] = JSON.parse(await check('--format', 'json')).clusters;
  const text = findings.map(({ remedy }) => remedy).join('\n');
  expect(text).toContain('The service CA reports: a');
  expect(sorted(programsRunBy(promptedLines(text)))).toEqual(expected);
});

test('the terminal shows the same commands, and no prompt within a summary', async () => {
  const text = await check('--verbose');
  expect(text).toContain('cert-manager fails to renew');
  expect(sorted(programsRunBy(promptedLines(text)))).toEqual(expected);
});

test('the HTML report sets the same commands apart', async () => {
  await check();
  const { stdout } = await home.run(['report', '--format', 'html']);
  const decoded = (html) => html.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
  const commandsIn = (part) =>
    sorted(programsRunBy([...part.matchAll(/<pre>(.*?)<\/pre>/gs)].map(([, html]) => decoded(html))));
  const [forecast] = /<section id="forecast">.*?<\/section>/s.exec(stdout);
  expect(commandsIn(stdout.split(forecast).join(''))).toEqual(expected);
  // The lab's named certificate also ends within the forecast's period.
  const ofServiceCa = expected.filter(([program]) => program === 'oc');
  const replacesNamed = [...ofServiceCa[0].slice(0, 5), 'replace', '-f', '-'];
  expect(commandsIn(forecast)).toEqual([...ofServiceCa, replacesNamed]);
});
