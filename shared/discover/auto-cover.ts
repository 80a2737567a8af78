import * as z from 'zod';
import { isAllowed } from '../kube/access-review.ts';
import { type Action, actionsOf, formatAction } from '../kube/permission.ts';
import { areasIn, isOn, type OptionalArea } from '../model/area.ts';
import { possibleAreas } from '../model/cluster.ts';
import { API_PROBE, type ProbeRef, probeId } from '../model/probe.ts';
import { ignoreAbsent, outcomeOf, probeError } from '../net/failure.ts';
import { type ConnectedContext, isConnected, type ProbeContext } from './context.ts';

/**
 * The areas that `cover: auto` turns on: each that the credential may list, or once could. The cluster is asked, since
 * trying would fill its audit log with refused lists.
 */
async function listableAreas(context: ProbeContext): Promise<OptionalArea[]> {
  const candidates = possibleAreas(context.spec).filter((area) =>
    context.discoverers.some((each) => each.area === area),
  );
  const isListable = await Promise.all(
    candidates.map(
      (area) => context.memory.listableAreas?.includes(area) || (isConnected(context) && mayList(context, area)),
    ),
  );
  return candidates.filter((_, index) => isListable[index]);
}

async function mayList(context: ConnectedContext, area: OptionalArea): Promise<boolean> {
  const allows = (action: Action): Promise<boolean> =>
    context.once(`allowed/${formatAction(action)}`, () => isListAllowed(context, action));
  // A credential for the control plane alone is refused the first, and is then asked no more.
  const [first, ...others] = neededActions(context, area);
  const ask = async (): Promise<boolean> =>
    first !== undefined && (await allows(first)) && (await Promise.all(others.map(allows))).every(Boolean);
  const { value = false, failure } = await outcomeOf(ask());
  if (failure) context.probes.push({ ref: questionAbout(area), failure, parents: [API_PROBE] });
  return value;
}

/** An access review passes through admission, where a broken webhook can fail it. The list itself then gives the answer. */
async function isListAllowed(context: ConnectedContext, action: Action): Promise<boolean> {
  return isAllowed(context, action).catch(async (error: unknown) => {
    if (probeError(error).kind !== 'broken') throw error;
    const path = `${action.group ? `/apis/${action.group}` : '/api'}/v1/${action.resource}?limit=1`;
    // RBAC answers first, so a kind that the cluster lacks may be listed.
    const listing = context.cluster.api.page(path, z.object({}), 'metadata').catch(ignoreAbsent);
    return listing.then(
      () => true,
      (refusal: unknown) => (probeError(refusal).kind === 'forbidden' ? false : Promise.reject(refusal)),
    );
  });
}

function questionAbout(area: OptionalArea): ProbeRef {
  return { kind: 'gap', name: `cover/${area}`, label: `whether the area ${area} may be listed` };
}

/** While one of these is unknown, an area may be off that should be on. */
export const AUTO_COVER_PROBES = areasIn('auto').map((area) => probeId(questionAbout(area)));

const LISTING_ALL_PODS: Action = { verb: 'list', group: '', resource: 'pods' };

function neededActions({ discoverers, spec, profile }: ConnectedContext, area: OptionalArea): Action[] {
  const actions = discoverers
    .filter((each) => each.area === area)
    .flatMap((each) => each.permissions(spec, profile))
    .filter(({ tier }) => tier === 'base')
    .flatMap(actionsOf)
    .filter(({ verb }) => verb === 'list');
  // A role for the control plane lists the pods of some namespaces, and must not turn on an area that needs no more.
  const needsAllNamespaces = actions.some(({ namespace }) => namespace === undefined);
  const needed = needsAllNamespaces ? actions : [LISTING_ALL_PODS];
  const isOfPods = ({ resource }: Action): number => Number(resource === LISTING_ALL_PODS.resource);
  return needed.toSorted((a, b) => isOfPods(b) - isOfPods(a));
}

/** Leaves in the context only the discoverers of the areas that are on. A second look gives those that the first `found`. */
export async function applyAutoCover(context: ProbeContext, found?: OptionalArea[]): Promise<void> {
  const areas = context.spec.cover === 'auto' ? (found ?? (await listableAreas(context))) : undefined;
  context.memory.listableAreas = areas;
  if (areas) context.discoverers = context.discoverers.filter(({ area }) => isOn(area, areas));
}
