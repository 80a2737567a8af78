import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { MINUTE } from '../../../shared/model/time.ts';
import { CURRENT_STATUS_FORMATS } from '../../../shared/report/current-status-formats.ts';
import { asffFinding } from '../../../shared/report/formats/asff.ts';
import { asffProblems } from './asff-schema.ts';
import { COMMAND, RESULTS } from './findings.ts';
import { NOW, openFinding } from './records.ts';

const { env } = process;
beforeEach(() => {
  process.env = { ...env, AWS_ACCOUNT_ID: '', AWS_REGION: '', AWS_DEFAULT_REGION: '' };
});
afterEach(() => {
  process.env = env;
});

const asff = () => JSON.parse(CURRENT_STATUS_FORMATS.asff(RESULTS));

test("ASFF is valid by Security Hub's service model, which refuses what is wrong", async () => {
  const findings = asff();
  expect(findings).toHaveLength(8);
  expect(await asffProblems(findings)).toEqual([]);
  const { Id: _id, ...withoutId } = findings[0];
  const wrong = { ...withoutId, Title: 'x'.repeat(257), RecordState: 'OPEN', Colour: 'red' };
  expect(await asffProblems([wrong])).toHaveLength(4);
});

test('ASFF fails only what fires, and cuts no command in half', () => {
  const findings = asff();
  expect(findings.slice(0, 4).map((one) => [one.Compliance.Status, one.FindingProviderFields.Severity.Label])).toEqual([
    ['FAILED', 'CRITICAL'],
    ['WARNING', 'INFORMATIONAL'],
    ['FAILED', 'MEDIUM'],
    ['NOT_AVAILABLE', 'CRITICAL'],
  ]);
  expect(findings[0].ProductFields).toMatchObject({ 'rotawatch/area': 'ingress', 'rotawatch/namespace': 'shop' });
  expect(findings[4].Remediation.Recommendation.Text).toMatch(/^Repaired at [^$]*$/);
  expect(findings[5].Remediation.Recommendation.Text.match(/^\$.*/gm)).toEqual([COMMAND]);
  expect(findings[5].ProductFields['rotawatch/remedy'].match(/^\$.*/gm)).toEqual([COMMAND, COMMAND]);
});

test("ASFF is filed under the environment's account and region, else the cluster's, else a placeholder", () => {
  expect(asff()[0].ProductArn).toBe('arn:aws:securityhub:us-east-1:000000000000:product/000000000000/default');
  expect(asff()[6].ProductArn).toBe('arn:aws-cn:securityhub:cn-north-1:111122223333:product/111122223333/default');
  Object.assign(process.env, { AWS_ACCOUNT_ID: '444455556666', AWS_REGION: 'eu-west-1' });
  expect(asff()[6].ProductArn).toBe('arn:aws:securityhub:eu-west-1:444455556666:product/444455556666/default');
});

test.each([
  [true, 'PASSED'],
  [false, 'NOT_AVAILABLE'],
])('a finding that ended is archived, and passes only if it was repaired (%s)', async (repaired, Status) => {
  const finding = { ...openFinding('firing', NOW), since: NOW - MINUTE, deadline: NOW };
  const hub = { account: '111122223333', region: 'us-east-1' };
  const ended = asffFinding(finding, { cluster: RESULTS[0], hub, updatedAt: NOW, ended: { repaired } });
  expect(ended).toMatchObject({ Id: 'rotawatch/f1', RecordState: 'ARCHIVED', Compliance: { Status } });
  expect(await asffProblems([ended])).toEqual([]);
});

test('OCSF has a Compliance Finding for each finding, with the ids of the schema', () => {
  const events = JSON.parse(CURRENT_STATUS_FORMATS.ocsf(RESULTS));
  expect(events).toHaveLength(8);
  expect(events[0]).toMatchObject({
    class_uid: 2003,
    type_uid: 2003 * 100 + events[0].activity_id,
    time: NOW,
    metadata: { version: '1.2.0' },
    finding_info: { uid: 'f1', first_seen_time: NOW - 30 * MINUTE },
    compliance: { control: 'rotation-not-reflected' },
    resource: { name: 'prod', namespace: 'shop' },
  });
  expect(events.slice(0, 4).map((one) => [one.severity_id, one.status_id, one.compliance.status_id])).toEqual([
    [5, 1, 3],
    [1, 1, 2],
    [3, 3, 3],
    [5, 1, 0],
  ]);
});

test.each(['asff', 'ocsf'])('%s of a cluster with no finding is an empty array', (format) => {
  expect(JSON.parse(CURRENT_STATUS_FORMATS[format](RESULTS.slice(-1)))).toEqual([]);
});
