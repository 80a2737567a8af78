import type { ClusterSource } from '../../model/cluster.ts';
import { declaredSource } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import { trustReading } from '../../model/issuer-bundle.ts';
import type { Memory } from '../../model/memory.ts';
import type { EntryOutlook, Hazard, Outlook } from '../../model/outlook.ts';
import { withClusterNamed } from '../commands.ts';
import type { AreaRules, Facts } from '../condition.ts';
import type { TrackedEntry } from '../track/certificates.ts';
import { caHazards } from './ca-ends-first.ts';
import type { EntryFacts } from './entry-facts.ts';
import { rememberLeaves } from './leaves.ts';
import { renewerHazardFinder } from './no-known-renewer.ts';
import { restartHazards } from './restart-only.ts';
import { uptakeTracker } from './uptake.ts';
import { lossHazards } from './usage-lost.ts';

/** What can break if nobody acts. What this check could not see stays as the last one left it. */
export function outlookOf(facts: Facts, areas: readonly AreaRules[], memory: Memory, before?: Outlook): Outlook {
  const { observation, commandTarget } = facts;
  const server = observation.server?.url ?? before?.server;
  const withCommands = (hazard: Hazard): Hazard => ({
    ...hazard,
    cure: withClusterNamed(hazard.cure, commandTarget, server),
  });

  const earlier = new Map(before?.entries.map((each) => [each.certificate, each]));
  const leavesBy = groupBy(facts.leaves, ({ of }) => of.observation.name);
  const needsBy = groupBy(facts.caNeeds, ({ of }) => of.name);
  const changes = facts.events.filter((event) => event.type === 'rotation' || event.type === 'renewal');
  const changesBy = groupBy(changes, ({ certificate }) => certificate);
  const renewerHazards = renewerHazardFinder(facts, memory);
  const withUnreadyPods = new Set(
    observation.skipped.flatMap(({ ref, skipped }) =>
      skipped === 'not-ready' && ref.kind === 'in-pod' ? ref.component : [],
    ),
  );
  const trackUptake = uptakeTracker(facts);

  const tracked = facts.entries.map(({ entry, groups }): EntryOutlook => {
    const { name } = entry;
    const known = earlier.get(name);
    const leaves = rememberLeaves(groups, changesBy.get(name) ?? [], known?.leaves);
    const uptake = trackUptake(groups, known?.uptake);
    const own: EntryFacts = { entry, groups, inUse: leavesBy.get(name) ?? [], leaves, before: known?.hazards ?? [] };
    const find = (): Hazard[] => [
      ...renewerHazards(own),
      ...restartHazards(facts, own, uptake),
      ...caHazards(facts, own, needsBy.get(name) ?? []),
      ...lossHazards(own),
    ];
    const hazards = known && isHidden(facts, groups, withUnreadyPods) ? own.before : find().map(withCommands);
    return { certificate: name, hazards: hazards.length > 0 ? hazards : undefined, leaves, uptake };
  });

  const found = new Set(tracked.map(({ certificate }) => certificate));
  const notLookedFor = Object.values(memory.certificates).flatMap(({ name }) =>
    found.has(name) ? [] : (earlier.get(name) ?? []),
  );
  return {
    entries: [...tracked, ...notLookedFor].filter(({ hazards, leaves, uptake }) => hazards ?? leaves ?? uptake),
    hazards: areas.flatMap(({ foresee }) => foresee?.(facts, before?.hazards ?? []) ?? []).map(withCommands),
    server,
    kubeconfig: observation.server ? storedKubeconfig(facts) : before?.kubeconfig,
  };
}

/** This check could not see something on which the entry's hazards rest. */
function isHidden({ coverage }: Facts, groups: TrackedEntry['groups'], withUnreadyPods: ReadonlySet<string>): boolean {
  const [{ basis, memory }] = groups;
  const lacksGroup = Object.keys(memory.servers).length > groups.length;
  const isUnread = groups.some(({ observation }) => {
    const bundle = trustReading(observation.trust)?.probe;
    return observation.dependsOn.concat(bundle ?? []).some(coverage.isUnknown);
  });
  const locations = groups.flatMap((group) => group.locations);
  const hasSource = groups.some(({ observation }) => declaredSource(observation)?.chain.value);
  const showsNothing = !hasSource && locations.length > 0 && !locations.some(({ isSeen }) => isSeen);
  const hasNoReadyPod = groups.some(
    ({ observation: { served, component } }) => served.length === 0 && withUnreadyPods.has(component),
  );
  return basis === 'unknown' || lacksGroup || isUnread || showsNothing || hasNoReadyPod;
}

function storedKubeconfig({ commandTarget, observation }: Facts): Outlook['kubeconfig'] {
  const storedIn = placeOf(commandTarget.source);
  const cas = observation.server?.trust.certificates.map(({ sha256 }) => sha256) ?? [];
  return storedIn && observation.profile === 'eks' ? { storedIn, cas } : undefined;
}

function placeOf(source: ClusterSource): string | undefined {
  if (source.type === 'secretsManager') return `the secret ${source.id}`;
  if (source.type === 'parameter') return `the parameter ${source.name}`;
  return source.type === 'kubeconfig' ? (source.path ?? "kubectl's default file") : undefined;
}
