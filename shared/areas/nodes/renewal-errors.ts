import type { Clocks } from '../../discover/context.ts';
import type { KubeletUsage } from '../../kube/resources/kubelet-csrs.ts';
import { type Instant, MINUTE, SECOND } from '../../model/time.ts';
import { KUBELET_USAGES, type KubeletMemory, type RenewalErrors } from './facts.ts';

const SERIES: Record<KubeletUsage, { errors: string; secondsLeft: string }> = {
  client: {
    errors: 'kubelet_certificate_manager_client_expiration_renew_errors',
    secondsLeft: 'kubelet_certificate_manager_client_ttl_seconds',
  },
  serving: {
    errors: 'kubelet_server_expiration_renew_errors',
    secondsLeft: 'kubelet_certificate_manager_server_ttl_seconds',
  },
};

/** The end of a certificate is worked out from the seconds that are left, so it moves a little between looks. */
const SAME_END = 2 * MINUTE;

/** A kubelet that cannot renew counts an error every 15 minutes at the least. */
const STOPPED_AFTER = 45 * MINUTE;

type NodeErrors = KubeletMemory['errors'][string];

/** Joins one look at a kubelet's metrics with the looks before. Nothing if it has counted no error. */
export function renewalErrorsIn(
  metrics: string,
  before: NodeErrors | undefined,
  { now, offset }: Clocks,
): NodeErrors | undefined {
  const entries = KUBELET_USAGES.flatMap((usage) => {
    const count = sampleOf(metrics, SERIES[usage].errors);
    const secondsLeft = sampleOf(metrics, SERIES[usage].secondsLeft);
    const notAfter = secondsLeft === undefined ? undefined : Math.round(now + offset + secondsLeft * SECOND);
    const errors = count === undefined ? undefined : joined({ count, notAfter }, before?.[usage], now);
    return errors && (errors.count > 0 || errors.grew) ? [[usage, errors] as const] : [];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** A healthy kubelet counts errors while it starts, so only growth says anything. A restart begins the count anew. */
function joined(seen: RenewalErrors, before: RenewalErrors | undefined, now: Instant): RenewalErrors {
  const renewed = Math.abs((seen.notAfter ?? 0) - (before?.notAfter ?? 0)) > SAME_END;
  if (!before || renewed) return seen;
  const earlier = before.grew && now - before.grew.last < STOPPED_AFTER ? before.grew : undefined;
  const grew = seen.count > before.count ? { first: before.grew?.first ?? now, last: now } : earlier;
  return { ...before, count: seen.count, grew };
}

/** These series have no labels. Nothing for `+Inf`, which a kubelet with no certificate gives. */
function sampleOf(metrics: string, name: string): number | undefined {
  const value = Number(new RegExp(`^${name} (\\S{1,40})`, 'm').exec(metrics)?.[1]);
  return Math.abs(value) < 1e11 ? value : undefined;
}
