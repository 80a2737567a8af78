import type { AwsSecurityFinding } from '@aws-sdk/client-securityhub';
import { partitionOf } from '../../aws/arn.ts';
import type { Labels } from '../../model/cluster.ts';
import type { Finding } from '../../model/finding.ts';
import type { Remedy } from '../../model/remedy.ts';
import { remedyLines } from '../../model/remedy-text.ts';
import { clip, printable } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';

/** The Security Hub that takes the finding. The account must be the caller's, wherever the cluster is. */
export interface Hub {
  account: string;
  region: string;
  /** The default follows from the region. */
  partition?: string;
}

export interface AsffOptions {
  cluster: { name: string; labels: Labels; account?: string; region?: string };
  hub: Hub;
  /** Security Hub takes an update only if this is later than the one before. */
  updatedAt: Instant;
  /** When it was first imported. The default is `updatedAt`, as a first import should have it. */
  createdAt?: Instant;
  /** Archives the finding. Only a repair makes it pass. */
  ended?: { repaired: boolean; note?: string };
  /** Used only if it is an HTTP or HTTPS address: Security Hub refuses any other. */
  runbookUrl?: string;
}

const MOST_PAIRS = 50;

/** The limits may count UTF-16 units, of which a character can take two. */
function cutTo(text: string, length: number): string {
  const line = printable(text);
  const clipped = clip(line, length);
  return clipped.length > length ? clip(line, Math.floor(length / 2)) : clipped;
}

/** Security Hub refuses an empty key or value. */
function pairs(
  all: Record<string, string | undefined>,
  keyLength: number,
  valueLength: number,
): Record<string, string> {
  const given = Object.entries(all).filter((pair): pair is [string, string] => pair.every((text) => text?.trim()));
  return Object.fromEntries(
    given.slice(0, MOST_PAIRS).map(([key, value]) => [cutTo(key, keyLength), cutTo(value, valueLength)]),
  );
}

/** Half a command can do harm, so a long remedy is cut between its lines. */
function wholeLines(remedy: Remedy, length: number, rest: string): string {
  const lines = remedyLines(remedy);
  if (lines.join('\n').length <= length) return lines.join('\n');
  while (lines.length > 0 && [...lines, rest].join('\n').length > length) lines.pop();
  return [...lines, rest].join('\n');
}

function complianceOf({ state, rule }: Finding, ended: AsffOptions['ended']) {
  if (ended) return ended.repaired ? 'PASSED' : 'NOT_AVAILABLE';
  if (rule === 'not-observable') return 'NOT_AVAILABLE';
  return state === 'firing' ? 'FAILED' : 'WARNING';
}

/** One finding in the AWS Security Finding Format, within the limits of `BatchImportFindings`. */
export function asffFinding(finding: Finding, options: AsffOptions): AwsSecurityFinding {
  const { cluster, hub, updatedAt, createdAt = updatedAt, ended, runbookUrl } = options;
  const { account, region, partition = partitionOf(region) } = hub;
  const time = (at: Instant): string => new Date(at).toISOString();
  const firingLabel = finding.severity === 'critical' ? 'CRITICAL' : 'MEDIUM';
  const severity = {
    Label: finding.state === 'firing' ? firingLabel : 'INFORMATIONAL',
    Original: finding.severity,
  } as const;
  const types = ['Software and Configuration Checks/Certificate Rotation'];
  const about = {
    cluster: cluster.name,
    clusterAccount: cluster.account,
    clusterRegion: cluster.region,
    area: finding.area,
    namespace: finding.namespace,
    component: finding.component,
    certificate: finding.certificate,
    replicas: finding.replicas.join(' '),
  };
  const fields = {
    ...about,
    rule: finding.rule,
    state: ended ? 'ended' : finding.state,
    deadline: time(finding.deadline),
    expectedSerial: finding.expected?.serial,
    silencedBy: finding.silencedBy,
    evidence: finding.evidence.join(' '),
  };
  const tags = pairs(cluster.labels, 128, 256);
  const remedy = wholeLines(finding.remedy, 512, 'The whole remedy is in the product field rotawatch/remedy.');
  const url = /^https?:\/\/\S+$/.test(runbookUrl ?? '') ? runbookUrl : undefined;
  return {
    SchemaVersion: '2018-10-08',
    Id: `rotawatch/${finding.id}`,
    ProductArn: `arn:${partition}:securityhub:${region}:${account}:product/${account}/default`,
    ProductName: 'rotawatch',
    GeneratorId: `rotawatch/${finding.rule}`,
    AwsAccountId: account,
    CreatedAt: time(createdAt),
    UpdatedAt: time(updatedAt),
    FirstObservedAt: time(finding.since),
    Title: cutTo(`${finding.rule} on ${cluster.name}: ${finding.certificate ?? finding.component}`, 256),
    Description: cutTo([ended?.note, finding.summary, ...finding.evidence].filter(Boolean).join(' '), 1024),
    Severity: severity,
    Types: types,
    FindingProviderFields: { Severity: severity, Types: types },
    ...((remedy || url) && {
      Remediation: { Recommendation: { ...(remedy && { Text: remedy }), ...(url && { Url: url }) } },
    }),
    ProductFields: {
      ...pairs(
        Object.fromEntries(Object.entries(fields).map(([key, value]) => [`rotawatch/${key}`, value])),
        128,
        2048,
      ),
      ...(remedy && {
        'rotawatch/remedy': wholeLines(finding.remedy, 2048, 'rotawatch status --verbose has the rest.'),
      }),
    },
    Resources: [
      {
        Type: 'Other',
        Id: cutTo(`kubernetes-cluster/${cluster.name}`, 512),
        ...(Object.keys(tags).length > 0 && { Tags: tags }),
        Details: { Other: pairs(about, 128, 1024) },
      },
    ],
    Compliance: { Status: complianceOf(finding, ended) },
    RecordState: ended ? 'ARCHIVED' : 'ACTIVE',
  };
}
