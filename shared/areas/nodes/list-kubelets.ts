import type { ConnectedContext } from '../../discover/context.ts';
import { listMemory } from '../../discover/list-memory.ts';
import { listAll, listNamed } from '../../kube/namespaced-list.ts';
import { type Kubelet, kubeletSchema, type VirtualNode } from '../../kube/resources/kubelets.ts';
import { readTable } from '../../kube/table.ts';
import { probeId } from '../../model/probe.ts';
import { byText } from '../../model/text.ts';
import { outcomeOf } from '../../net/failure.ts';
import { kubeletRef } from './facts.ts';

type Node = Kubelet | VirtualNode;

const NODES = '/api/v1/nodes';
/** No more nodes than this are read whole in every check. */
const FEW = 100;
const MOST_READ_BY_NAME = 100;

const COLUMNS = ['Name', 'Status', 'Version', 'Internal-IP', 'External-IP'] as const;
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
  const known = new Map(earlier.map((each) => [each.node, each]));
  const unchanged: Node[] = [];
  const changed: string[] = [];
  for (const row of rows) {
    const node = known.get(row.Name);
    if (node && describes(row, node) && !refresh?.has(probeId(kubeletRef(node.node)))) unchanged.push(node);
    else changed.push(row.Name);
  }
  if (changed.length > MOST_READ_BY_NAME) return undefined;
  return [...unchanged, ...(await listNamed(cluster.api, NODES, kubeletSchema, changed))];
}

function describes(row: Row, node: Node): boolean {
  if ('isVirtual' in node) return true;
  // The row would not show that the annotation has been removed.
  if (node.skipped === 'annotation' || row.Version !== node.version) return false;
  const isReady = row.Status.split(',').includes('Ready');
  const host = row['Internal-IP'] === '<none>' ? row['External-IP'] : row['Internal-IP'];
  return (isReady ? host : undefined) === node.address?.host;
}
