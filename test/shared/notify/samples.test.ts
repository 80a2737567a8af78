import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { jsonOf } from '../../../shared/notify/json.ts';
import { textOf } from '../../../shared/notify/message.ts';
import { cluster, notice } from '../store/samples.ts';

const PAGE = 'docs/notices.md';
const prod = cluster('prod', { account: '111122223333', region: 'us-east-1', labels: { team: 'platform' } });
const remedy =
  'Roll out a new revision:\n$ oc patch kubeapiserver cluster --type merge -p \'{"spec":{"forceRedeploymentReason":"api-cert"}}\'';
const finding = { id: '3fa85f64c1d2e0b7', area: 'control-plane', remedy };
const message = [{ cluster: prod, notice: notice(`${finding.id}-firing-42`, finding) }];
const options = { store: { table: 'rotawatch-prod', region: 'us-east-1' } };
const { subject, body } = textOf(message, options);

test.each([
  ['text', `Subject: ${subject}\n\n${body}`],
  ['json', `${JSON.stringify(JSON.parse(jsonOf(message, options)), null, 2)}\n`],
])("the manual's %s sample is what is sent (UPDATE_SAMPLES=1 writes it)", (form, sample) => {
  const block = new RegExp(`(?<=<!-- sample: ${form} -->\\n\`\`\`${form}\\n).*?(?=\`\`\`)`, 's');
  if (process.env.UPDATE_SAMPLES)
    writeFileSync(
      PAGE,
      readFileSync(PAGE, 'utf8').replace(block, () => sample),
    );
  expect(block.exec(readFileSync(PAGE, 'utf8'))?.[0]).toBe(sample);
});
