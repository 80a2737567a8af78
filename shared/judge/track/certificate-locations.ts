import type { Chain } from '../../model/certificate.ts';
import { type Binding, isInferredFrom, type ServerGroup, storedChains } from '../../model/entry.ts';
import type { ChainRef, ServerGroupMemory } from '../../model/memory.ts';
import type { Answer, ServedChains } from '../../model/observation.ts';
import { lastAskedAt } from '../../model/probe-schedule.ts';
import type { CheckContext } from '../context.ts';
import type { Coverage } from '../coverage.ts';
import { CHAIN_IDENTITY, chainRefOf } from './chains.ts';
import { type Location, type SeenLocation, trackLocations } from './locations.ts';

type Stage = 'copy' | 'replica';

/** A copy or a replica of one server group. */
export interface CertificateLocation extends Location<ChainRef, Stage> {
  /** The id of its server group. */
  group: string;
  binding: Binding;
  /** What this check saw there. Absent if it could not see it. */
  seen?: Chain[];
  answers?: Answer[];
  schedule?: ServedChains['schedule'];
}

export function locationsOfGroup(
  context: CheckContext,
  coverage: Coverage,
  group: ServerGroup,
  before: ServerGroupMemory | undefined,
): CertificateLocation[] {
  const { observation, previousCheckAt } = context;
  const seen: SeenLocation<ChainRef, Stage>[] = [];
  const details = new Map<string, Pick<CertificateLocation, 'seen' | 'answers' | 'schedule'>>();
  const refsOf = (chains: readonly Chain[]): ChainRef[] => chains.map((chain) => chainRefOf(observation, chain));

  for (const { location: key, chain } of storedChains(group).slice(1)) {
    if (!chain.value) continue;
    seen.push({ key, place: { name: key, stage: 'copy', probe: chain.probe }, values: refsOf([chain.value]) });
    details.set(key, { seen: [chain.value] });
  }
  for (const { key, name, node, sampled, answers: probed, schedule, previousSchedule } of group.served) {
    const { value: answers, probe } = probed;
    if (!answers) continue;
    const chains = answers.map(({ chain }) => chain);
    seen.push({
      key,
      place: { name, stage: 'replica', probe, node, sampled },
      values: refsOf(chains),
      givesSeveral: givesSeveral(answers),
      askedBefore: previousSchedule && previousCheckAt && lastAskedAt(previousSchedule, previousCheckAt),
    });
    details.set(key, { seen: chains, answers, schedule });
  }

  const failed = group.served.filter(({ answers }) => answers.failure);
  const someUnknown = failed.some(({ answers }) => coverage.isUnknown(answers.probe));
  const notAsked = group.dependsOn.some(coverage.isUnknown);
  const locations = trackLocations(context, CHAIN_IDENTITY, seen, before?.locations ?? {}, (key, known) => {
    // A failed handshake for a name that the replica may not have is no probe's failure.
    const failedQuietly = isInferredFrom(group, 'name') && failed.some((each) => each.key === key);
    // What a balancer showed may be on a replica that still cannot be reached, now that others can.
    const wasBehindBalancer = known.sampled === true && someUnknown;
    const isAway = coverage.isUnknown(known.probe) || coverage.awaited.has(known.probe);
    return notAsked || isAway || failedQuietly || wasBehindBalancer;
  });
  return locations.map((each) => ({ ...each, ...details.get(each.key), group: group.id, binding: group.binding }));
}

/** Of a group that was not found, only a chain that was already known to be wrong counts as stale. */
const ONLY_KNOWN_FAULTS: Binding = { kind: 'inferred', from: 'mount', neverUpdated: {}, otherSources: [] };

/** Those of a server group that this check could not look for. */
export function locationsOfHiddenGroup(
  context: CheckContext,
  group: string,
  before: ServerGroupMemory,
): CertificateLocation[] {
  const locations = trackLocations(context, CHAIN_IDENTITY, [], before.locations, () => true);
  return locations.map((each) => ({ ...each, group, binding: ONLY_KNOWN_FAULTS }));
}

function givesSeveral(answers: readonly Answer[]): boolean {
  return new Set(answers.map(({ serverName, onlyFamily }) => `${serverName} ${onlyFamily}`)).size < answers.length;
}
