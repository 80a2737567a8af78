import { expect, test } from '@jest/globals';
import { countCoverage, totalCoverage } from '../../../shared/report/coverage.ts';
import { clustersAsJson, renderJson } from '../../../shared/report/formats/json.ts';
import { view } from './records.ts';

test.each([0, 1, 3])('JSON of %i clusters is the same text whole and a cluster at a time', (count) => {
  const views = Array.from({ length: count }, (_, index) => view(`c[]\u2028\n${index}`));
  const clusters = views.map((one) => ({ ...one, coverage: countCoverage(one) }));
  const coverage = totalCoverage(views.map(countCoverage));
  expect([...clustersAsJson(views)].join('')).toBe(renderJson({ clusters, coverage }));
});
