import { expect, test } from '@jest/globals';
import { mergeByCause } from '../../../shared/judge/findings/merge.ts';
import { silencerFor } from '../../../shared/judge/findings/silences.ts';
import { clusterSpec } from '../../../shared/model/cluster.ts';

const candidate = (key: string, { namespace = undefined, ...rest } = {}) => ({
  key,
  description: { rule: 'rotation-not-reflected', summary: `${key}.`, area: 'ingress', namespace, evidence: [] },
  severity: 'warning',
  deadline: 0,
  due: true,
  explains: ['wildcard'],
  symptomOf: ['wildcard'],
  ...rest,
});
const nobody = () => undefined;

test('a thousand candidates of one cause are one finding that counts them, and is as urgent as the worst', () => {
  const all = Array.from({ length: 1000 }, (_, index) => candidate(`host-${index}`));
  all[700].severity = 'critical';
  const { causes, absorbed } = mergeByCause(all, {}, nobody);
  expect([causes.length, absorbed.size, causes[0].severity]).toEqual([1, 999, 'critical']);
  expect(causes[0].description.evidence.slice(-2)).toEqual([
    'Also rotation-not-reflected: host-12.',
    'Also 987 more of the same cause.',
  ]);
});

test('a thousand candidates of their own causes stay apart', () => {
  const all = Array.from({ length: 1000 }, (_, index) =>
    candidate(`host-${index}`, { explains: [`${index}`], symptomOf: [`${index}`] }),
  );
  expect(mergeByCause(all, {}, nobody).causes).toEqual(all);
});

test("a silence of one namespace does not hide another namespace's finding of the same cause", () => {
  const spec = clusterSpec({ name: 'prod', source: { type: 'kubeconfig' } });
  const silencerOf = silencerFor(spec, [{ id: 's', startsAt: 0, endsAt: 2, namespace: ['shop'] }], 1);
  const both = ['shop', 'blog'].map((namespace) => candidate(namespace, { namespace }));
  const heard = mergeByCause(both, {}, silencerOf).causes.filter(({ description }) => !silencerOf(description));
  expect(heard).toMatchObject([{ key: 'blog' }]);
});
