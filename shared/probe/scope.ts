import type { Discoverer, PlannedCertificate, Workload } from '../discover/workload.ts';

/** For an observation that wants only to know what replicas serve. It reads no metrics and no trust bundles. */
export interface Scope {
  /** Names of certificates or of their Secrets. The others are found, and no replica is asked for them. */
  certificates?: readonly string[];
  /** The names of the only discoverers to run. */
  discoverers?: ReadonlySet<string>;
}

export function isInScope({ discoverers }: Scope, { name, onlyBundles }: Discoverer): boolean {
  return !onlyBundles && (discoverers?.has(name) ?? true);
}

export function trimmedTo({ certificates: names }: Scope, workload: Workload): Workload {
  // A certificate is shown with a suffix where its name is taken, and for a second key family.
  const isNamed = ({ name, source }: PlannedCertificate): boolean =>
    names?.some((each) => [name, source?.location, source?.name].includes(each) || each.startsWith(`${name} (`)) ??
    true;
  const certificates = workload.certificates.map((each) => (isNamed(each) ? each : { ...each, unasked: true }));
  const isWanted = certificates.some(({ unasked }) => !unasked);
  const servers = isWanted ? {} : { replicas: [], published: undefined, behindKubeconfigServer: false };
  return { ...workload, ...servers, certificates, metrics: undefined, hiddenMetricsPath: undefined };
}
