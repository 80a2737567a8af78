import type { Certificate } from '../../../model/certificate.ts';
import { APISERVER } from '../../../model/cluster.ts';
import type { Hazard, HazardOf } from '../../../model/outlook.ts';
import { counted, distinct, someOf } from '../../../model/text.ts';
import { formatInstant, type Instant } from '../../../model/time.ts';
import type { ControlPlaneFacts } from '../facts.ts';
import { caChange, SUBJECT } from './ca-change.ts';

const MOST_NODES = 50;

type Change = Pick<HazardOf<'ca-change'>, 'summary' | 'at' | 'cure'> & { newCa?: Certificate; addedAt?: Instant };

/** EKS will change the cluster's CA, and lock out whatever was set up before there was a successor. */
export function caChangeHazards(facts: ControlPlaneFacts, before: readonly Hazard[]): Hazard[] {
  const earlier = before.filter((each) => each.risk === 'ca-change');
  if (facts.coverage.apiFailure && !facts.observation.eksCas) return earlier;
  const [condition] = caChange(facts);
  if (condition?.remembered && earlier.length > 0) return earlier;
  const change = condition ? toldByEks(facts, condition, earlier[0]) : seenInCluster(facts);
  if (!change) return [];
  const { summary, at, cure, newCa, addedAt = newCa?.notBefore } = change;
  const evidence = addedAt === undefined ? [] : [nodeEvidence(facts, addedAt)];
  const owner = { area: 'control-plane', component: APISERVER, certificate: SUBJECT } as const;
  return [{ ...owner, risk: 'ca-change', summary, at, successor: newCa?.sha256, evidence, cure }];
}

const oldestFirst = (cas: readonly Certificate[] = []): Certificate[] =>
  cas.toSorted((a, b) => a.notAfter - b.notAfter);

function toldByEks(
  { observation: { eksCas }, now }: ControlPlaneFacts,
  { summary, remedy: cure }: ReturnType<typeof caChange>[number],
  earlier: HazardOf<'ca-change'> | undefined,
): Change {
  const [oldCa, ...newer] = oldestFirst(eksCas?.bundle);
  const { activating, earliest, latest, createdAt } = eksCas?.next.value ?? {};
  const at = activating ? Math.min(now, earlier?.at ?? now) : (earliest ?? latest ?? oldCa?.notAfter ?? now);
  return { summary, cure, at, newCa: newer.at(-1), addedAt: createdAt };
}

/** A cluster that is reached by a kubeconfig shows its next CA only in the bundle of its pods. */
function seenInCluster({ observation }: ControlPlaneFacts): Change | undefined {
  const { profile, eksCas, bundles = [], server, signers } = observation;
  if (profile !== 'eks' || eksCas) return undefined;
  const ofPods = bundles.find(({ role }) => role === 'verifies-apiservers')?.source?.certificates.value;
  const [oldCa, ...newer] = oldestFirst(ofPods);
  const stillSigns = server?.answers.some(({ chain }) => signers[chain[0].sha256] === oldCa?.keyId);
  if (!oldCa || newer.length === 0 || !stillSigns) return undefined;
  return {
    summary: `EKS will change to a new cluster CA before the present one expires at ${formatInstant(oldCa.notAfter)}. Only its API has the date, which is earlier.`,
    at: oldCa.notAfter,
    newCa: newer.at(-1),
    cure: [
      "Give the cluster's present bundle, which has both CAs, to the worker nodes that you manage and to every client outside the cluster. aws eks update-kubeconfig puts it in a kubeconfig.",
    ],
  };
}

function nodeEvidence({ observation: { nodesJoinedAt } }: ControlPlaneFacts, addedAt: Instant): string {
  const added = `the new CA was added at ${formatInstant(addedAt)}`;
  if (!nodesJoinedAt) return `The nodes were not listed. Any that joined before ${added} may lack it.`;
  const older = distinct(Object.entries(nodesJoinedAt).flatMap(([node, at]) => (at < addedAt ? node : [])));
  if (older.length === 0) return `No node of yours joined before ${added}.`;
  return `${counted(older.length, 'node')} joined before ${added}: ${someOf(older, MOST_NODES)}.`;
}
