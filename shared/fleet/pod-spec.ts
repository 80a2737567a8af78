import type { ClusterSource, ClusterSpec } from '../model/cluster.ts';
import type { ConfiguredCluster } from '../model/config.ts';
import type { SilenceSelector } from '../model/silence.ts';

/** A cluster with `inCluster` as its pod checks it. It names no other cluster, and no role that reaches one. */
export function podSpecOf({
  stack: _stack,
  network: _network,
  inCluster: pod,
  ...spec
}: ConfiguredCluster): ClusterSpec {
  const maintenance = spec.policy.maintenance.map((window) => onlyFor(spec, window));
  const aws = spec.aws ?? pod?.aws;
  return {
    ...spec,
    ...(aws && { aws }),
    checkedBy: 'pod',
    source: withoutRole(spec.source),
    policy: { ...spec.policy, maintenance },
  };
}

/** A silence or a window that covers this cluster, without the names of the others that it covers. */
export function onlyFor<T extends SilenceSelector>({ key, name }: Pick<ClusterSpec, 'key' | 'name'>, selector: T): T {
  return { ...selector, ...(selector.clusters && { clusters: [name] }), ...(selector.keys && { keys: [key] }) };
}

function withoutRole(source: ClusterSource): ClusterSource {
  return source.type === 'eks' ? { type: 'eks', name: source.name, region: source.region } : source;
}
