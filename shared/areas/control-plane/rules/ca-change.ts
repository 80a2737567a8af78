import { type Condition, findingKey, keptOpen } from '../../../judge/condition.ts';
import { isIssuedBy } from '../../../judge/paths.ts';
import { APISERVER } from '../../../model/cluster.ts';
import type { NextCa } from '../../../model/next-ca.ts';
import { command, type Remedy } from '../../../model/remedy.ts';
import { formatInstant } from '../../../model/time.ts';
import type { ControlPlaneFacts, EksCas } from '../facts.ts';

type Facts = Pick<ControlPlaneFacts, 'observation' | 'earlier'>;

const ABOUT = 'eks';
export const SUBJECT = 'cluster CA';

/** EKS has a new CA for the cluster, and is yet to change to it. */
export function caChange(facts: Facts): Condition[] {
  const { eksCas } = facts.observation;
  if (!eksCas) return [];
  const { next, bundle, bundleReadAfter } = eksCas;
  if (next.value) return [conditionOf(eksCas, summaryOf(next.value), [`The new CA has the id ${next.value.id}.`])];

  const open = facts.earlier.findings[findingKey('ca-change', ABOUT)];
  const kept: Condition[] = open ? [keptOpen(open, ABOUT)] : [];
  // Another process may have seen the second CA before this one reads the bundle again.
  const bundleIsTooOld = bundle.length < 2 && bundleReadAfter < (open?.finding.since ?? 0);
  if (!next.failure) return bundleIsTooOld ? kept : [];
  if (next.failure.kind !== 'forbidden') return kept;

  const newest = bundle.reduce((a, b) => (b.notAfter > a.notAfter ? b : a));
  const { server, signers } = facts.observation;
  const signing = bundle.filter((ca) => server?.answers.some(({ chain }) => isIssuedBy(signers, chain[0], ca)));
  const outgoing = signing.find((ca) => ca.keyId !== newest.keyId);
  if (signing.length > 0 && !outgoing) return [];
  if (open || !outgoing) return kept;
  const summary = `EKS will change to a new cluster CA before the present one expires at ${formatInstant(outgoing.notAfter)}.`;
  return [conditionOf(eksCas, summary, [`EKS was not asked for the dates: ${next.failure.cause}.`])];
}

function summaryOf({ activating, earliest, latest }: NextCa): string {
  if (activating) return "EKS is changing the cluster's CA now.";
  const dates = [
    ...(earliest ? [`from ${formatInstant(earliest)}`] : []),
    ...(latest ? [`by ${formatInstant(latest)} at the latest`] : []),
  ];
  return `EKS will change to a new cluster CA ${dates.join(', and ') || 'when that is activated'}.`;
}

function conditionOf(eksCas: EksCas, summary: string, evidence: string[]): Condition {
  return {
    rule: 'ca-change',
    about: ABOUT,
    area: 'control-plane',
    subject: SUBJECT,
    component: APISERVER,
    replicas: [],
    summary,
    remedy: remedyFor(eksCas),
    evidence: ['Nodes and clients that do not trust the new CA will then be locked out.', ...evidence],
    dependsOn: [eksCas.next.probe],
  };
}

function remedyFor({ cluster, region }: EksCas): Remedy {
  const inRegion = region ? ['--region', region] : [];
  return [
    "Give the cluster's present bundle, which has both CAs, to the worker nodes that you manage and to every client outside the cluster. EKS updates only the control plane, Auto Mode and Fargate. For a kubeconfig:",
    [...command`aws eks update-kubeconfig --name ${cluster}`, ...inRegion],
    'Once all of them trust the new CA and its distributionStatus is COMPLETE, you can activate it at a time of your choice. To see that status:',
    [...command`aws eks list-certificate-authorities --cluster-name ${cluster}`, ...inRegion],
  ];
}
