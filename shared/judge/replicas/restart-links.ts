import type { ComponentMemory, RotationRun } from '../../model/memory.ts';
import type { ComponentObservation, ReplicaObservation } from '../../model/observation.ts';
import { listed } from '../../model/text.ts';
import { MINUTE } from '../../model/time.ts';
import { type CheckContext, settingsOf, toLocalTime } from '../context.ts';
import type { Coverage } from '../coverage.ts';
import { contextFor } from '../overrides.ts';
import type { TrackedCertificate } from '../track/certificates.ts';
import { podsAreUnknown, type TrackedReplica } from './restarts.ts';
import { revisionCause } from './revisions.ts';
import type { Rollout } from './rollouts.ts';

/** A rollout over three nodes fits in this. A restart further from a rotation is not put down to it. */
const FOLLOWS_WITHIN = 15 * MINUTE;

/** For each component, whether rotations that should reload live have been restarting it. */
export function trackComponents(
  context: CheckContext,
  coverage: Coverage,
  rollouts: Record<string, Rollout>,
  certificates: readonly TrackedCertificate[],
  replicas: readonly TrackedReplica[],
): Record<string, ComponentMemory> {
  const memory: Record<string, ComponentMemory> = {};
  for (const [name, known] of Object.entries(context.earlier.components)) {
    const unseen = Object.values(context.earlier.replicas).some(
      (each) => each.component === name && coverage.isUnknown(each.probe),
    );
    if (unseen || podsAreUnknown(coverage, name)) memory[name] = known;
  }
  for (const component of context.observation.components) {
    const own = replicas.filter((replica) => replica.component === component && replica.observation.container);
    if (own.length === 0) continue;
    const before = context.earlier.components[component.name];
    const ofArea = contextFor(context, { area: component.area });
    const runs = runsOf(
      ofArea,
      before,
      certificates.filter((each) => each.observation.component === component.name),
      own,
    );
    // Until a replica runs a revision, its image cannot show that the revision is an upgrade.
    const isUnderWay = own.some(({ observation }) => runsLatestRevision(component, observation));
    const link =
      (isUnderWay ? linkByRevision(ofArea, component, before, own) : undefined) ??
      linkByRestarts(ofArea, before, runs, own) ??
      lasting(ofArea, before, runs);
    const revision = (isUnderWay ? component.revision?.number : undefined) ?? before?.revision;
    memory[component.name] = { rolloutState: {}, ...rollouts[component.name], revision, runs, link };
  }
  return memory;
}

function runsLatestRevision({ revision }: ComponentObservation, { container }: ReplicaObservation): boolean {
  return !revision || container?.revision === undefined || Number(container.revision) >= revision.number;
}

function runsOf(
  context: CheckContext,
  before: ComponentMemory | undefined,
  certificates: readonly TrackedCertificate[],
  replicas: readonly TrackedReplica[],
): RotationRun[] {
  const runs = (before?.runs ?? []).map((run) => ({ ...run, restarted: [...run.restarted] }));
  const live = certificates.filter(({ rotated }) => rotated?.arrival === 'reload');
  const rotated = live[0]?.rotated;
  if (rotated) {
    runs.push({
      certificates: live.map(({ observation }) => observation.name),
      when: rotated.when,
      grace: rotated.grace,
      restarted: [],
    });
  }
  for (const { observation, component, restart } of replicas) {
    // A restart with another known cause, or a crash, is not caused by a rotation.
    if (!restart || restart.cause === 'upgrade' || restart.cause === 'apiserver-outage') continue;
    const explainedByRevision = restart.rolledOut && component.revision !== undefined;
    const wasCrash = !restart.rolledOut && crashed(observation.container?.lastTermination?.exitCode);
    if (explainedByRevision || wasCrash) continue;
    const run = runs.findLast(
      ({ when }) => restart.at >= when.earliest - 1000 && Math.abs(restart.at - when.latest) <= FOLLOWS_WITHIN,
    );
    if (run && !run.restarted.includes(observation.key)) run.restarted.push(observation.key);
  }
  return runs.slice(-settingsOf(context.policy, 'restart-on-rotation').count);
}

/** Go programs exit with 2 on a panic, and klog with 255 on a fatal error. */
function crashed(exitCode: number | undefined): boolean {
  return exitCode === 2 || exitCode === 255;
}

type Link = ComponentMemory['link'];

function linkByRevision(
  context: CheckContext,
  component: ComponentObservation,
  before: ComponentMemory | undefined,
  replicas: readonly TrackedReplica[],
): Link {
  const { revision } = component;
  const cause = revisionCause(component, context.observation.certificates);
  if (!revision || !cause?.certificates[0] || revision.number === before?.revision) return undefined;
  const neededAnyway = cause.other || cause.certificates.some(({ arrival }) => arrival === 'rollout');
  const upgrading =
    new Set(replicas.map(({ memory }) => memory.image)).size > 1 ||
    replicas.some(({ restart }) => restart?.cause === 'upgrade');
  const age = context.now - toLocalTime(context, revision.createdAt);
  if (neededAnyway || upgrading || age >= settingsOf(context.policy, 'restart-on-rotation').clearsAfter)
    return undefined;
  const why = `Revision ${revision.number} was rolled out for this reason: ${revision.reason}.`;
  return { at: before ? context.now : context.now - age, certificate: cause.certificates[0].name, why };
}

function linkByRestarts(
  context: CheckContext,
  before: ComponentMemory | undefined,
  runs: readonly RotationRun[],
  replicas: readonly TrackedReplica[],
): Link {
  const complete = (run: RotationRun): boolean =>
    replicas.every(({ observation }) => run.restarted.includes(observation.key));
  const last = runs.at(-1);
  if (!last || runs.length < settingsOf(context.policy, 'restart-on-rotation').count || !runs.every(complete))
    return undefined;
  const known = before?.runs.at(-1);
  if (known?.when.latest === last.when.latest && complete(known)) return undefined;
  const why = `Every replica restarted after each of the last ${runs.length} rotations of ${listed(last.certificates)}.`;
  return { at: context.now, certificate: last.certificates[0] ?? '', why };
}

/** The link stands until a later rotation has had its time and restarted nothing, or until it is old. */
function lasting(context: CheckContext, before: ComponentMemory | undefined, runs: readonly RotationRun[]): Link {
  const link = before?.link;
  if (!link || context.now - link.at >= settingsOf(context.policy, 'restart-on-rotation').clearsAfter) return undefined;
  const disproved = runs.some(
    ({ when, grace, certificates, restarted }, index) =>
      when.latest > link.at &&
      restarted.length === 0 &&
      certificates.includes(link.certificate) &&
      (index < runs.length - 1 || context.now >= when.latest + grace),
  );
  return disproved ? undefined : link;
}
