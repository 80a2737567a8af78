import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { issuerOf, readGivenCas, trustedIn } from '../../../../shared/commands/ca/cas.ts';
import { caLines } from '../../../../shared/commands/ca/lines.ts';
import { caProgress } from '../../../../shared/commands/ca/progress.ts';
import { readCertificates } from '../../../../shared/input/certificates.ts';
import { track } from '../../../../shared/judge/track.ts';
import { DAY, HOUR } from '../../../../shared/model/time.ts';
import { PLAIN } from '../../../../shared/report/terminal/screen.ts';
import { createCa, crossSign, issue, pem, reissue, withNewKey } from '../../../lab/pki.ts';
import { NO_ROUTE, START, World } from '../../judge/world.ts';
import { observationOf } from '../../judge/world-observation.ts';

const parsed = ({ cert }) => readCertificates(cert)[0];
const folder = mkdtempSync(join(tmpdir(), 'rotawatch-ca-'));
const made = {};
let files = 0;

function fileWith(text) {
  const path = join(folder, `${files++}.crt`);
  writeFileSync(path, text);
  return path;
}

beforeAll(async () => {
  const notBefore = new Date(START - 2 * DAY);
  made.old = await createCa({ commonName: 'old', notBefore });
  made.next = await createCa({ commonName: 'new', notBefore });
  made.namesake = await withNewKey(made.old, { notBefore });
  for (const ca of ['old', 'next', 'namesake'])
    made[`${ca}Leaf`] = await issue(made[ca], { names: ['leaf'], notBefore });
});
afterAll(() => rmSync(folder, { recursive: true }));

describe('the files', () => {
  test('may be DER, have Windows line ends, or be the bundle of both', () => {
    const expected = { next: parsed(made.next), old: [parsed(made.old)] };
    const der = Buffer.from(made.next.cert.replace(/-----.*-----/g, ''), 'base64');
    const both = fileWith(pem(made.old, made.next));
    expect(readGivenCas(fileWith(der), both)).toEqual(expected);
    expect(readGivenCas(both, fileWith(`\ufeff${made.old.cert.replaceAll('\n', '\r\n')}`))).toEqual(expected);
  });

  test.each([
    ['two CAs', () => [pem(made.old, made.next)], /holds 2 CAs/],
    ['a leaf', () => [made.nextLeaf.cert], /is not a CA/],
    ['a private key', () => [made.next.key], /cannot use --new .*a private key and no certificate/],
    ['one CA twice', () => [made.next.cert, made.next.cert], /the same CA/],
  ])('are refused with %s', (_, texts, message) => {
    const [next, old] = texts().map(fileWith);
    expect(() => readGivenCas(next, old)).toThrow(message);
  });
});

test('CAs are matched by key: a namesake is another, and a cross-signed form is the same', async () => {
  const cas = { next: parsed(made.namesake), old: [parsed(made.old)] };
  const [bridge, oldByNew] = [await crossSign(made.namesake, made.old), await crossSign(made.old, made.namesake)];
  expect(issuerOf([made.oldLeaf].map(parsed), cas)).toBe('old');
  expect(issuerOf([made.namesakeLeaf, made.namesake, bridge].map(parsed), cas)).toBe('next');
  expect(issuerOf([made.nextLeaf].map(parsed), cas)).toBeUndefined();
  expect(trustedIn([made.namesake, oldByNew].map(parsed), cas)).toEqual({ old: true, next: true });
  const renewed = { ...cas, next: parsed(await reissue(made.old)) };
  expect(trustedIn(cas.old, renewed)).toEqual({ old: true, next: false });
  expect(issuerOf([made.oldLeaf].map(parsed), renewed)).toBe('next');
});

/** A kubeadm cluster whose apiservers each name some CAs, and serve a leaf of the old one unless `change` says otherwise. */
function progressOf(
  named,
  { next = 'next', client = undefined, gate = 'trust', change = (_world) => {}, extra = {} } = {},
) {
  const world = Object.assign(new World(), { layout: 'kubeadm', extra });
  for (const { serves } of world.apiservers) serves.named = parsed(made.oldLeaf);
  change(world);
  const observation = observationOf(world);
  for (const { name, answers } of observation.certificates.find(({ name }) => name === 'named').served)
    for (const answer of answers.value ?? []) answer.clientCas = named[Number(name.at(-1))];
  for (const [index, replica] of observation.components[0].replicas.entries())
    replica.refusedCertificate = world.apiservers[index].refusedCertificate;
  const cas = { next: parsed(made[next]), old: [parsed(made.old)] };
  const { facts } = track(world.spec, undefined, observation, world.now);
  const own = client && { chain: [parsed(made[client])], alone: true };
  return caProgress(world.spec, { facts, cas, trusted: [...cas.old, cas.next], client: own }, gate, []);
}
const who = (blockers) => blockers.map(({ subject, replica }) => replica ?? subject);
const [OLD, BOTH, TWICE] = [['CN=old'], ['CN=old', 'CN=new'], ['CN=old', 'CN=old']];

test('a gate takes in its step and those before it, and looks only at what trusts the old CA', () => {
  const named = [BOTH, BOTH, ['CN=another']];
  expect(['trust', 'reissue'].map((gate) => progressOf(named, { gate }).status)).toEqual(['clear', 'blocked']);
  expect(who(progressOf([BOTH, OLD, BOTH]).steps[0].blockers)).toEqual(['api-1']);
});

test('with one subject, a replica that names it once is unknown until a client certificate tells', () => {
  const named = [TWICE, TWICE, OLD];
  const unproven = progressOf(named, { next: 'namesake' });
  expect([unproven.status, who(unproven.steps[0].unsettled)]).toEqual(['unknown', ['api-2']]);
  const change = (world) => Object.assign(world.apiservers[2], { refusedCertificate: true });
  const refused = progressOf(named, { next: 'namesake', client: 'namesakeLeaf', change });
  expect([who(refused.steps[0].blockers), refused.proven]).toEqual([['api-2'], ['api-0', 'api-1']]);
  expect(who(progressOf(named, { next: 'namesake', client: 'oldLeaf' }).steps[0].blockers)).toEqual(['api-2']);
  const accepted = progressOf(named, { next: 'namesake', client: 'namesakeLeaf' });
  expect([accepted.status, who(accepted.steps[2].blockers)]).toEqual([
    'clear',
    ['api-0', 'api-1', "rotawatch's kubeconfig"],
  ]);
});

test('apiservers that cannot be reached keep the gate shut, though a check would excuse them', () => {
  const change = (world) => {
    for (const replica of world.apiservers) replica.failure = NO_ROUTE;
  };
  const { status, unknown } = progressOf([], { change });
  expect([status, unknown.length]).toEqual(['unknown', 3]);
});

test('an apiserver that cannot be reached is listed as not seen once that is accepted', () => {
  const change = (world) => {
    world.apiservers[2].failure = NO_ROUTE;
    world.spec.policy.accept = [{ reason: 'no route', component: ['kube-apiserver'] }];
  };
  const { status, notSeen } = progressOf([BOTH, BOTH], { change });
  expect([status, notSeen.join()]).toEqual(['clear', expect.stringContaining('kube-apiserver on master-2')]);
});

test('a component that was never reached keeps the gate shut, unless that is accepted', () => {
  const statusWith = (accept) =>
    progressOf([BOTH, BOTH, BOTH], {
      change(world) {
        for (const scheduler of world.schedulers) scheduler.failure = NO_ROUTE;
        world.spec.policy.accept = accept;
      },
    }).status;
  expect([[], [{ reason: 'loopback', component: ['kube-scheduler'] }]].map(statusWith)).toEqual(['unknown', 'clear']);
});

test('CAs that nothing has to do with open no gate', () => {
  const change = (world) => world.rotate('named', world.apiservers);
  expect(progressOf([], { change })).toMatchObject({ status: 'unknown', unknown: [{ subject: 'the rotation' }] });
});

test('a process that is older than the change of its bundle blocks until it restarts', () => {
  const certificates = { probe: 'api', value: [made.old, made.next].map(parsed) };
  const copies = [{ location: 'published', certificates, writtenAt: START - HOUR }];
  const extra = { bundles: [{ id: 'p', name: 'p', role: 'published-by-apiservers', copies, dependsOn: [] }] };
  const change = (world) => world.restart(world.schedulers[0]);
  const [trust] = progressOf([BOTH, BOTH, BOTH], { extra, change }).steps;
  expect(who(trust.blockers)).toEqual(['scheduler-1', 'scheduler-2']);
});

test('a fleet has a tally, and text from a cluster stays text', () => {
  const blocked = progressOf([BOTH, OLD, BOTH]);
  blocked.steps[0].blockers[0].replica = 'api\x1b[2J';
  const text = caLines(
    [blocked, { ...progressOf([BOTH, BOTH, BOTH]), name: 'dev' }],
    parsed(made.next),
    'trust',
    PLAIN,
  ).join('\n');
  expect(text).toMatch(
    /prod: BLOCKED at the step trust[\s\S]*dev: NO BLOCKER SEEN[\s\S]*2 clusters: 1 with no blocker seen, 1 blocked/,
  );
  expect(text).not.toContain('\x1b');
});
