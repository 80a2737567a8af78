import { execFileSync } from 'node:child_process';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { attributesOf } from '../../../shared/notify/channels/attributes.ts';
import { jsonOf } from '../../../shared/notify/channels/json.ts';
import { renderMessage, textOf } from '../../../shared/notify/text/message.ts';
import { cluster, finding, hash, notice } from '../store/samples.ts';

const prod = cluster('prod', { account: '111122223333', region: 'us-east-1', labels: { team: 'platform' } });
const commandIn = (body: string) => /rotawatch silence add .*/.exec(body.split('To silence').at(-1) ?? '')?.[0];

test('an alert says what, where, since when and what to run', () => {
  const options = {
    runbookUrl: 'https://wiki.example.com/runbook#top',
    store: { table: 'fleet', region: 'us-east-1' },
  };
  expect(renderMessage({ cluster: prod, notices: [notice('n1')] }, options)).toEqual({
    subject: '[critical] prod: rotation-not-reflected for api-cert (111122223333 us-east-1)',
    body: `CRITICAL: rotation-not-reflected
2 of 3 replicas still serve the old api-cert.

Cluster: prod
Account: 111122223333
Region: us-east-1
Labels: team=platform

Certificate: api-cert
Component: kube-apiserver
Area: control-plane
Stopped at: the replicas
Since: 2026-03-02T09:48:00Z (12m)

Expected, from openshift-config/api-cert:
  serial 5F3A9C01

Seen:
- master-0: current
  serial 5F3A9C01
- master-1: STALE
  serial 11B2D4E7
- master-2: STALE when last seen
  serial 11B2D4E7

Evidence:
- The copy user-serving-cert-000 is current.

What to do:
Roll out a new revision:
  oc patch kubeapiserver cluster

Runbook:
  https://wiki.example.com/runbook#rotation-not-reflected

To silence it for 4 hours:
  rotawatch silence add --cluster prod --rule rotation-not-reflected --finding f-n1 --for 4h --reason '...' --table fleet --region us-east-1

Sent by rotawatch. Message n1
`,
  });
});

test('a resolved notice gives its reason, and nothing to do', () => {
  const resolved = { ...notice('n1', {}, 'resolved'), note: 'The cluster left the fleet.' };
  const { subject, body } = renderMessage({ cluster: cluster('prod'), notices: [resolved] });
  expect(subject).toBe('[resolved] prod: rotation-not-reflected for api-cert');
  expect(body).toContain('The cluster left the fleet.\nIt was: 2 of 3');
  expect(body).not.toMatch(/STALE|silence|What to do/);
});

test('a finding that was closed without a repair is not called resolved', () => {
  const closed = { ...notice('n1', {}, 'resolved'), note: 'The rule was turned off.', unrepaired: true };
  const { subject, body } = renderMessage({ cluster: cluster('prod'), notices: [closed] });
  expect(subject).toBe('[closed] prod: rotation-not-reflected for api-cert');
  expect(body).toContain('Closed, not seen to be repaired.\nThe rule was turned off.\n');
  expect(body).not.toMatch(/resolved/i);
});

test('several findings come most urgent first, with a runbook and a silence for each open rule', () => {
  const notices = [
    notice('a', { rule: 'leader-lost' }, 'resolved'),
    notice('b', { rule: 'csr-pending', severity: 'warning' }),
    notice('c', {}, 'reminder'),
  ];
  const { subject, body } = renderMessage({ cluster: cluster('prod'), notices }, { store: { file: '/my state.db' } });
  expect(subject).toBe('[still critical] prod: rotation-not-reflected for api-cert and 2 more');
  expect(body.match(/rotawatch explain .*/g)).toEqual([
    'rotawatch explain rotation-not-reflected',
    'rotawatch explain csr-pending',
  ]);
  expect(body.match(/silence add .* --state '\/my state.db'/g)).toHaveLength(2);
});

test('equal serials are told apart by fingerprint', () => {
  const seen = [{ holder: 'master-1', serial: '5F3A9C01', sha256: hash('old'), stale: true }];
  const { body } = renderMessage({ cluster: prod, notices: [notice('n1', { seen })] });
  for (const which of ['new', 'old']) expect(body).toContain(`serial 5F3A9C01, SHA-256 ${hash(which).slice(0, 16)}`);
});

test.each(['a\'b "c" $(echo x) `echo y`', 'two\nlines\x1b[2J', '-dash', '<b>=1+1'])(
  'the silence command gives a shell the name %j unchanged',
  (name) => {
    const command = commandIn(renderMessage({ cluster: cluster(name), notices: [notice('n1')] }).body);
    const words = execFileSync('bash', ['-c', `rotawatch() { printf '%s\\0' "$@"; }; ${command}`]).toString();
    expect(words.replace('--cluster=', '--cluster\0').split('\0').slice(2, 5)).toEqual(['--cluster', name, '--rule']);
  },
);

test('a name that is too long for the subject is clipped, so that two namespaces still differ', () => {
  const subjects = ['production', 'staging'].map((stage) => {
    const certificate = `payments-${stage}/payment-authorization-gateway-tls`;
    return renderMessage({ cluster: prod, notices: [notice('n1', { certificate })] }).subject;
  });
  expect(subjects).toEqual([
    expect.stringMatching(/ for payments-production\/\S+\.\.\. \(111122223333 us-east-1\)$/),
    expect.stringMatching(/ for payments-staging\/\S+\.\.\. \(111122223333 us-east-1\)$/),
  ]);
});

test('the remedy comes before a long list of replicas', () => {
  const seen = Array.from({ length: 36 }, (_, index) => ({ ...finding('f').seen[1], holder: `pod-${index}` }));
  const { body } = renderMessage({ cluster: prod, notices: [notice('n1', { seen })] });
  expect(body).toMatch(/What to do:.*Seen:.*pod-35/s);
});

test('whatever the text, the subject is one short line and nothing is unprintable', () => {
  const unit = fc.oneof(
    fc.constantFrom('\n', '\r', '\x1b', '\0', '\ud800', '\uffff', '😀'),
    fc.string({ unit: 'binary' }),
  );
  const property = fc.property(fc.string({ unit, maxLength: 60, size: 'max' }), (text) => {
    const message = [
      {
        cluster: cluster(text, { account: text, labels: { [text]: text } }),
        notice: notice('n1', { summary: text, certificate: text, remedy: [text, [text]], evidence: [text] }),
      },
    ];
    const { subject, body } = textOf(message, {});
    const attributes = Object.values(attributesOf(message)).map(({ StringValue }) => StringValue);
    expect(Buffer.byteLength(subject)).toBeLessThan(100);
    expect(attributes).not.toContain('');
    expect([subject, ...body.split('\n'), ...attributes].join()).not.toMatch(/[\p{Cc}\p{Cs}\uffff]/u);
    expect(JSON.parse(jsonOf(message, {})).notices[0].finding.summary).toBe(text);
  });
  fc.assert(property, { seed: 1 });
});

test('a notice that is too long is clipped, says so, and keeps its silence command', () => {
  const long = finding({ evidence: Array(5000).fill('é'.repeat(50)) });
  const message = [{ cluster: prod, notice: { ...notice('n1'), finding: long } }];
  const { body } = textOf(message, {}, 20_000);
  expect(Buffer.byteLength(body)).toBeLessThanOrEqual(20_000);
  expect(body).toContain('[Clipped to fit.');
  expect(commandIn(body)).toContain('--cluster prod');
  expect(JSON.parse(jsonOf(message, {}, 20_000)).notices[0].finding).toMatchObject({ id: 'f-1', clipped: true });
});

describe('clipping leaves no part of a command', () => {
  const steps = Array.from({ length: 300 }, (_, index) => ['kubectl', 'delete', 'pods', '-l', `app=web-${index}-é`]);
  const commands = steps.map((words) => `kubectl delete pods -l '${words[4]}'`);
  const message = [{ cluster: prod, notice: notice('n1', { remedy: steps }) }];

  test('in a text, wherever the limit falls', () => {
    for (let bytes = 4000; bytes < 4050; bytes++) {
      const { body } = textOf(message, {}, bytes);
      const shown = body.split('What to do:\n')[1].split('\n\n[Clipped to fit.')[0].split('\n');
      expect(shown).toEqual(commands.slice(0, shown.length).map((command) => `  ${command}`));
      expect(Buffer.byteLength(body)).toBeLessThanOrEqual(bytes);
    }
  });

  test('in JSON', () => {
    const shown = JSON.parse(jsonOf(message, {}, 10_000)).notices[0].finding.remedy.split('\n');
    expect(shown).toEqual([...commands.slice(0, shown.length - 1).map((command) => `$ ${command}`), '...']);
    expect(shown.length).toBeGreaterThan(100);
  });

  test('and keeps the start of a summary that is too long by itself', () => {
    const long = [{ cluster: prod, notice: notice('n1', { summary: 'x'.repeat(9000) }) }];
    expect(textOf(long, {}, 4000).body).toMatch(/x{3000}\n\n\[Clipped to fit/);
  });
});
