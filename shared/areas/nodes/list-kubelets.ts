import { type ConnectedContext, clocksOf } from '../../discover/context.ts';
import { listMemory } from '../../discover/list-memory.ts';
import { listAll, listNamed } from '../../kube/namespaced-list.ts';
import { type Kubelet, kubeletSchema, type VirtualNode } from '../../kube/resources/kubelets.ts';
import { readTable } from '../../kube/table.ts';
import { probeId } from '../../model/probe.ts';
import { byText } from '../../model/text.ts';
import { type Duration, type Instant, MINUTE, SECOND } from '../../model/time.ts';
import { outcomeOf } from '../../net/failure.ts';
import { kubeletRef } from './facts.ts';

type Node = Kubelet | VirtualNode;

const NODES = '/api/v1/nodes';
/** No more nodes than this are read whole in every check. */
const FEW = 100;
const MOST_READ_BY_NAME = 100;

const COLUMNS = ['Name', 'Status', 'Age', 'Version', 'Internal-IP', 'External-IP'] as const;
type Row = Record<(typeof COLUMNS)[number], string>;

/** In the order of the nodes' names. Of many nodes, a scheduled check reads whole only those whose row has changed. */
export async function listKubelets(context: ConnectedContext): Promise<Kubelet[]> {
  const { earlier, keep } = listMemory<Node[]>(context, 'nodes');
  // A row lacks the annotations and the port, so no finding may fire on one.
  const changed = earlier && context.occasion === 'scheduled' ? await readChanged(context, earlier) : undefined;
  const all = changed ?? (await listAll(context.cluster.api, NODES, kubeletSchema));
  all.sort((a, b) => byText(a.node, b.node));
  keep(all.length > FEW ? all : undefined);
  return all.filter((each): each is Kubelet => !('isVirtual' in each));
}

/** Nothing if reading all of them is the better way, or if the cluster or a proxy gives no table. */
async function readChanged(context: ConnectedContext, earlier: readonly Node[]): Promise<Node[] | undefined> {
  const { cluster, refresh } = context;
  const { value: rows } = await outcomeOf(readTable(cluster.api, NODES, COLUMNS));
  if (!rows) return undefined;
  const { now, offset } = clocksOf(context);
  const known = new Map(earlier.map((each) => [each.node, each]));
  const unchanged: Node[] = [];
  const changed: string[] = [];
  for (const row of rows) {
    const node = known.get(row.Name);
    if (node && describes(row, node, now + offset) && !refresh?.has(probeId(kubeletRef(node.node))))
      unchanged.push(node);
    else changed.push(row.Name);
  }
  if (changed.length > MOST_READ_BY_NAME) return undefined;
  return [...unchanged, ...(await listNamed(cluster.api, NODES, kubeletSchema, changed))];
}

function describes(row: Row, node: Node, clusterNow: Instant): boolean {
  if ('isVirtual' in node) return true;
  // Another node has taken its name.
  if (clusterNow - node.joinedAt > greatestAge(row)) return false;
  // The row would not show that the annotation has been removed.
  if (node.skipped === 'annotation' || row.Version !== node.version) return false;
  const isReady = row.Status.split(',').includes('Ready');
  const host = row['Internal-IP'] === '<none>' ? row['External-IP'] : row['Internal-IP'];
  return (isReady ? host : undefined) === node.address?.host;
}

/** The cluster's clock is known only to about a second. */
const CLOCK_ERROR = 2 * SECOND;

/** A young node's age is written as in `45s`, `4m30s` or `25m`. */
function greatestAge({ Age }: Row): Duration {
  const [, count, unit] = /^(\d+)([sm])/.exec(Age) ?? [];
  return count ? (Number(count) + 1) * (unit === 's' ? SECOND : MINUTE) + CLOCK_ERROR : Number.POSITIVE_INFINITY;
}
