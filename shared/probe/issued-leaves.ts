import pLimit from 'p-limit';
import { type ProbeContext, recordGap } from '../discover/context.ts';
import type { PlannedHolder, Workload } from '../discover/workload.ts';
import { type Chain, covers } from '../model/certificate.ts';
import type { IssuedLeaves } from '../model/issued-leaves.ts';
import { isMeshIdentity } from '../model/mesh.ts';
import type { RouteName } from '../model/observation.ts';
import type { ProbeId } from '../model/probe.ts';
import { ASKED_WITHIN } from '../model/probe-schedule.ts';
import { type Instant, MINUTE } from '../model/time.ts';
import { HANDSHAKES_AT_ONCE } from '../net/handshake.ts';
import { caFor } from './handshakes.ts';
import { sample } from './sampling.ts';
import { standInForSigners } from './signer-in-leaves.ts';
import type { AreaRun, ProbedCertificate } from './workload.ts';

const IN_A_TURN = 24;
/** A pod that has just started shows at once which CA signs now. */
const NEWLY_STARTED = 4;
const IN_A_POLL = 240;
const ASKED_AGAIN_AFTER = 5 * MINUTE;

export interface Signer {
  workload: Workload;
  certificate: ProbedCertificate;
  /** By which the CA's own servers were reached. */
  signerRoute: RouteName | undefined;
}

/** Asks a few of the pods that have a CA's leaves. Only whether a turn got any answer is remembered. */
export async function sampleIssuedLeaves(
  context: ProbeContext,
  run: AreaRun,
  signer: Signer,
): Promise<IssuedLeaves | undefined> {
  const { issues } = signer.certificate.planned;
  const { plan } = run;
  if (!issues || plan.kind === 'wait') return undefined;
  const askable = issues.holders.filter(({ handshake }) => handshake);
  const { inTurn, further } = choose(context, run, signer, askable);
  const chains = new Map<ProbeId, Chain>();
  const atOnce = pLimit(HANDSHAKES_AT_ONCE);
  let failures = 0;
  await atOnce.map([...new Set([...further, ...inTurn])], async (holder) => {
    const isOutOfReach = failures >= IN_A_TURN && chains.size === 0;
    if (isOutOfReach || context.deadline.remaining() < context.spec.timeout / 4) return;
    const chain = await leafOf(context, signer, holder);
    if (chain) chains.set(holder.probe, chain);
    else failures++;
    if (plan.kind === 'gate') plan.leaves.set(holder.probe, { askedAt: context.now, chain });
  });
  const wasTurn = inTurn.length > 0 && failures + chains.size > 0;
  const answered = wasTurn ? chains.size > 0 : undefined;
  for (const { probe, keeper } of plan.kind === 'gate' ? askable : []) {
    const { chain, askedAt = 0 } = (plan.kind === 'gate' && plan.leaves.get(probe)) || {};
    if (chain && askedAt >= (keeper.startedAt ?? 0) - (context.deadline.clockOffset() ?? 0)) chains.set(probe, chain);
  }
  const isReached = issues.holders.length > 0 && recordReach(context, run, signer, answered);
  standInForSigners(context, run, signer, isReached ? [...chains.values()] : undefined);
  return { ...issues, chains };
}

function choose(
  { now, deadline, remembered }: ProbeContext,
  { plan, discoverer }: AreaRun,
  { certificate, signerRoute }: Signer,
  all: readonly PlannedHolder[],
): Record<'inTurn' | 'further', readonly PlannedHolder[]> {
  if (plan.kind === 'confirm') {
    const certificates = plan.first.areas.get(discoverer.name)?.workloads.flatMap((each) => each.certificates);
    const answered = certificates?.find(({ id }) => id === certificate.id)?.issued?.chains;
    return { inTurn: [], further: all.filter(({ probe }) => answered?.has(probe)) };
  }
  const startOf = ({ keeper }: PlannedHolder): Instant => keeper.startedAt ?? 0;
  if (plan.kind === 'gate') {
    const askedAt = ({ probe }: PlannedHolder): Instant => plan.leaves.get(probe)?.askedAt ?? 0;
    const due = all.filter((each) => all.length <= IN_A_TURN || now - askedAt(each) >= ASKED_AGAIN_AFTER);
    const inOrder = due.sort((a, b) => askedAt(a) - askedAt(b) || startOf(a) - startOf(b));
    return { inTurn: inOrder.slice(0, IN_A_POLL), further: [] };
  }

  // Turns follow from the clock, so that keeping them needs no write. Each takes pods from all over the list.
  const turnAt = (at: Instant): number => Math.floor(at / ASKED_WITHIN);
  const turns = Math.ceil(all.length / IN_A_TURN);
  const inTurn = all.filter((_, index) => index % turns === turnAt(now) % turns);
  if (plan.kind !== 'scheduled') return { inTurn, further: [] };

  // Where the CA's servers are out of reach the other pods are likely to be, and each try may cost a timeout.
  const wasReached = (remembered.sampled[reachKey(certificate.id)] ?? NO_ANSWER) !== NO_ANSWER;
  const mustStandIn = wasReached && !signerRoute && !remembered.signersInLeaves?.[certificate.id];
  const isDue =
    turnAt(now) !== turnAt(plan.previousCheckAt) || mustStandIn || (turns === 1 && (wasReached || !!signerRoute));
  const previousCheckAt = plan.previousCheckAt + (deadline.clockOffset() ?? 0);
  const started = signerRoute ? all.filter((each) => startOf(each) > previousCheckAt) : [];
  const atFault = all.filter(({ probe }) => plan.refresh.has(probe));
  return { inTurn: isDue ? inTurn : [], further: [...atFault, ...started.slice(0, NEWLY_STARTED)] };
}

/** Nothing if the pod was not reached, or if a server of its own answered and not the process that keeps the leaf. */
async function leafOf(
  context: ProbeContext,
  { certificate, signerRoute }: Signer,
  { handshake }: PlannedHolder,
): Promise<Chain | undefined> {
  const { routes = [], host, protocols } = handshake?.() ?? {};
  const options = { name: host, protocols, ca: caFor(context, certificate.planned) };
  const likelyFirst = routes.toSorted((a, b) => Number(b.name === signerRoute) - Number(a.name === signerRoute));
  for (const { value: route } of likelyFirst) {
    const chain = route && (await sample(context, route, options, 1)).value?.[0]?.chain;
    if (chain && (host ? covers(chain[0], host) : isMeshIdentity(chain[0], undefined))) return chain;
  }
  return undefined;
}

const NO_ANSWER = 'no answer';
const reachKey = (certificate: string): string => `${certificate}/leaves`;

/** Whether the last turn got an answer. Between two turns, the last one stands. */
function recordReach(
  context: ProbeContext,
  { discoverer: { area } }: AreaRun,
  { workload: { namespace }, certificate: { id, planned } }: Signer,
  answered: boolean | undefined,
): boolean {
  const { memory, remembered } = context;
  const key = reachKey(id);
  const before = memory.sampled[key] ?? remembered.sampled[key] ?? NO_ANSWER;
  memory.sampled[key] = answered === undefined ? before : answered ? 'answered' : NO_ANSWER;
  if (memory.sampled[key] !== NO_ANSWER) return true;
  const label = `the leaves that ${planned.name} has issued`;
  const cause = 'no pod of the last sample showed its leaf';
  recordGap(context, { name: key, label, cause, code: 'replica-unreachable', area, namespace });
  return false;
}
