import type { ClusterSpec } from '../model/cluster.ts';
import type { ProbeResult } from '../model/probe.ts';
import type { IgnoredObject, Narrowing } from '../model/result.ts';
import { RULE_IDS } from '../model/rules.ts';
import { byText } from '../model/text.ts';
import { formatInstant } from '../model/time.ts';
import { acceptancesInForce } from './accept.ts';
import type { CheckContext } from './context.ts';

/** All that the user has taken out of this check, or nothing if there is none. */
export function narrowingOf(
  { namespaces = {}, skip, policy }: ClusterSpec,
  context: CheckContext,
): Narrowing | undefined {
  const accept = acceptancesInForce(context).map(({ until, ...rest }) => ({
    ...rest,
    until: until === undefined ? undefined : formatInstant(until),
  }));
  const rulesOffFor = policy.overrides.flatMap(({ area, namespace, certificate, rules = {} }) => {
    const off = RULE_IDS.filter((rule) => rules[rule]?.enabled === false);
    return off.length > 0 ? { area, namespace, certificate, rules: off } : [];
  });
  return withoutEmpty({
    namespaces: withoutEmpty(namespaces),
    accept,
    rulesOff: RULE_IDS.filter((rule) => policy.rules[rule]?.enabled === false),
    rulesOffFor,
    skip,
    ignored: ignoredIn(context.observation.skipped),
  });
}

function withoutEmpty<T extends object>(all: T): Partial<T> | undefined {
  const kept = Object.entries(all).filter(([, value]) => value !== undefined && Object.keys(value).length > 0);
  return kept.length > 0 ? (Object.fromEntries(kept) as Partial<T>) : undefined;
}

function ignoredIn(skipped: readonly ProbeResult[]): IgnoredObject[] {
  const objects = skipped.filter((probe) => probe.skipped === 'annotation').flatMap(objectOf);
  const byKey = new Map(objects.map((each) => [`${each.namespace ?? ''} ${each.kind} ${each.name}`, each]));
  return [...byKey].sort(([a], [b]) => byText(a, b)).map(([, object]) => object);
}

function objectOf({ ref }: ProbeResult): IgnoredObject[] {
  if (ref.kind === 'object') return [{ kind: ref.type, namespace: ref.namespace, name: ref.name }];
  if (ref.kind === 'in-pod') return [{ kind: 'Pod', namespace: ref.namespace, name: ref.pod }];
  return ref.kind === 'on-node' ? [{ kind: 'Node', name: ref.node }] : [];
}
