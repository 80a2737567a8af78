import { expect, test } from '@jest/globals';
import { attributesOf } from '../../../shared/notify/channels/attributes.ts';
import { channelsFor } from '../../../shared/notify/channels/index.ts';
import { foldIntoWaves } from '../../../shared/notify/fold.ts';
import { textOf } from '../../../shared/notify/text/message.ts';
import { cluster, notice } from '../store/samples.ts';
import { next } from './outbox-rig.ts';

const RULES = ['rotation-not-reflected', 'leader-lost', 'csr-pending'];
const fold = (rows, email = []) =>
  foldIntoWaves(rows, channelsFor({ sns: 'arn:aws:sns:us-east-1:111122223333:alerts', email })[0]).flat();

/** Every cluster has a label of its own, and neighbours differ in rule, severity and environment. */
const fleet = (name: string, teams: number) =>
  Array.from({ length: 1000 }, (_, index) => [
    {
      cluster: cluster(`c${index}`, { labels: { [name]: `t${index % teams}`, id: `${index}`, env: `e${index % 7}` } }),
      notice: notice(`n${index}`, { rule: RULES[index % 3], severity: index % 11 ? 'critical' : 'warning' }),
    },
  ]);
const valuesIn = (message, name: string) => new Set(message.map(({ cluster }) => cluster.labels[name])).size;

test.each([
  ['team', 50, false],
  ['team', 200, false],
  ['squad', 50, false],
  ['squad', 90, false],
  ['squad', 200, true],
])('1,000 clusters with a label %s of %d values (subscribed: %s) are a message for each', (name, teams, subscribed) => {
  const email = Array.from({ length: subscribed ? teams : 0 }, (_, index) => ({ labels: { [name]: `t${index}` } }));
  const messages = fold(fleet(name, teams), email);
  expect(messages.map((message) => valuesIn(message, name))).toEqual(Array(teams).fill(1));
  expect(messages.flat()).toHaveLength(1000);
});

test('a folded backlog names each notice, and passes the filter of every label in it', () => {
  const [message] = fold(fleet('team', 50));
  const { subject, body } = textOf(message, {});
  expect(subject).toMatch(/^\[critical\] 20 clusters: [a-z-]+ and 19 more for team=t0$/);
  expect(body).toMatch(/^CRITICAL: 20 notices on 20 clusters\nLabels: team=t0\n/);
  expect(body).toContain('* c0\nWARNING: rotation-not-reflected for api-cert\n');
  expect(JSON.parse(attributesOf(message).labels.StringValue)).toEqual(expect.arrayContaining(['id=0', 'id=950']));
});

test('a finding whose team changed still ends after it fired', () => {
  const entry = (name: string, team: string, one, more = {}) => [
    { cluster: cluster(name, { labels: { team } }), notice: { ...one, ...more } },
  ];
  const publishedAs = { labels: ['team=new', 'team=old'], severities: ['critical'] };
  const late = notice('late');
  const rows = [
    entry('early', 'new', notice('early', {}, 'resolved'), { publishedAs }),
    entry('late', 'old', late),
    entry('late', 'new', next(late, 'resolved'), { publishedAs }),
    ...fleet('team', 50),
  ];
  const kinds = fold(rows)
    .flat()
    .flatMap(({ cluster, notice }) => (cluster.name === 'late' ? notice.kind : []));
  expect(kinds).toEqual(['firing', 'resolved']);
});
