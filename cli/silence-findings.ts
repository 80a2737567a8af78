import pLimit from 'p-limit';
import { InputError } from '../shared/model/errors.ts';
import type { Finding } from '../shared/model/finding.ts';
import type { Memory, OpenFinding } from '../shared/model/memory.ts';
import { coversFinding, type SilencedFinding, type SilenceSelector } from '../shared/model/silence.ts';
import { printable } from '../shared/model/text.ts';
import type { Instant } from '../shared/model/time.ts';
import type { Listed } from '../shared/report/fleet.ts';

const CLUSTERS_AT_ONCE = 6;

export interface FindingFlags {
  finding?: string[];
  group?: string[];
  firedBy?: Instant;
}

/** The clusters that have open findings which the flags and the selector take. It refuses if there are none. */
export async function selectFindings(
  clusters: Listed[],
  selector: SilenceSelector,
  flags: FindingFlags,
): Promise<(Listed & { findings: SilencedFinding[] })[]> {
  const ids = flags.finding && new Set(flags.finding);
  const successors: Finding[] = [];
  const all = await pLimit(CLUSTERS_AT_ONCE).map(clusters, async (cluster) => {
    const stored = await cluster.source.store.load(cluster.entry.key);
    const memory = stored?.state.memory;
    if (!memory) return { ...cluster, findings: [] };
    const late = await firedBetween(cluster, flags.firedBy, stored.head.checkedAt);
    const isInGroup = ({ id, group, state }: Finding): boolean =>
      !flags.group || (flags.group.includes(group) && state === 'firing' && !late.has(id));
    const open = Object.values(memory.findings);
    successors.push(
      ...open.map(({ finding }) => finding).filter(({ replaces }) => replaces?.some((id) => ids?.has(id))),
    );
    const taken = open.filter(
      ({ finding }) => (ids?.has(finding.id) ?? true) && isInGroup(finding) && coversFinding(selector, finding),
    );
    return { ...cluster, findings: taken.map((one) => asSilenced(one, memory)) };
  });
  const found = all.filter(({ findings }) => findings.length > 0);
  if (found.length > 0) return found;

  const [successor] = successors;
  const hint = successor
    ? `The finding ${printable(successor.id)}, of the rule ${successor.rule}, has taken its place.`
    : 'It may have ended: see rotawatch status.';
  throw new InputError(`no such finding is open, so nothing was silenced. ${hint}`);
}

/** A finding lacks a pod while that is being replaced, so pods count as no fewer than its last notice named. */
function asSilenced(
  { finding, dependsOn, notifiedAt, toldReplicas }: OpenFinding,
  { probes }: Memory,
): SilencedFinding {
  const { id, severity, replicas } = finding;
  const isOfPods = dependsOn.some((probe) => probes[probe]?.kind === 'in-pod');
  return { id, severity, replicas: isOfPods ? Math.max(replicas.length, toldReplicas) : replicas, notifiedAt };
}

async function firedBetween(
  { source, entry }: Listed,
  after: Instant | undefined,
  until: Instant,
): Promise<Set<string>> {
  const ids = new Set<string>();
  if (after === undefined || after >= until) return ids;
  for await (const { events } of source.store.history(entry.key, after + 1, until)) {
    for (const event of events) if (event.type === 'finding' && event.change === 'firing') ids.add(event.id);
  }
  return ids;
}
