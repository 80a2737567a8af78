import type { ProbeContext } from '../discover/context.ts';
import type { PlannedCertificate, Replica } from '../discover/workload.ts';
import type { Failure } from '../model/failure.ts';
import { probeId } from '../model/probe.ts';
import { DAY, type Duration, HOUR } from '../model/time.ts';
import type { ProbeError } from '../net/failure.ts';
import { hasName, type ProbePlan } from './plan.ts';
import { digestOfCauses, type Server } from './schedule.ts';

/** For a pod's port whose workload has never answered. A server logs each handshake that it refuses. */
export interface RefusalPolicy {
  /** Of all that the cluster shows which could end a refusal. An earlier one stands only while this is the same. */
  digest: string;
  /** By route, the refusals that stand. */
  standing: ProbeContext['remembered']['routes'][string];
  /** Its clients begin as rotawatch does, so they are refused too. */
  hasBareClients: boolean;
}

export function refusalPolicy(
  { remembered, now }: ProbeContext,
  plan: ProbePlan,
  { ref, routes }: Replica,
  server: Server,
  certificates: readonly PlannedCertificate[],
): RefusalPolicy {
  const digest = digestOfCauses(certificates, server, [routes.map(({ value }) => value !== undefined)]);
  const { routes: failed } = plan.kind === 'confirm' ? plan.first.memory : remembered;
  const isWanted =
    plan.kind === 'full' ||
    plan.kind === 'gate' ||
    (plan.kind === 'scheduled' && plan.refresh.has(probeId(ref))) ||
    (plan.kind === 'wait' &&
      plan.certificates !== 'all' &&
      plan.certificates.some((name) => certificates.some((each) => hasName(each, name))));
  const standing = Object.entries(isWanted ? {} : (failed[server.key] ?? {})).filter(
    ([, { refusedAs, retryAt }]) => refusedAs === digest && now < retryAt && retryAt - now <= DAY,
  );
  return {
    digest,
    standing: Object.fromEntries(standing),
    hasBareClients: certificates.some(({ mustHaveName }) => mustHaveName),
  };
}

/** Whether the port was open, and gave something other than its server's certificate. */
export function isRefusal({ details: { alert, timedOut, code } }: ProbeError): boolean {
  if (timedOut) return false;
  return alert === true || code === 'not-tls' || code === 'starttls-refused' || code === 'sidecar-answers';
}

/** A reset may be a firewall's, and a port that refuses its own clients will be mended. */
export function leftAloneFor({ hasBareClients }: RefusalPolicy, { kind }: Failure): Duration {
  return hasBareClients || kind === 'no-route' ? HOUR : DAY;
}

/** With the kind `absent`, no certificate is taken to be missed there. `cause` tells of all routes. */
export function refusalFailure({ hasBareClients }: RefusalPolicy, refusal: Failure, cause: string): Failure {
  const { code = 'refuses-handshake' } = refusal;
  const mayHideOne = refusal.kind === 'no-route' || (hasBareClients && code !== 'not-tls');
  return {
    kind: mayHideOne ? 'no-route' : 'absent',
    code,
    cause: `${cause}. It has never served a certificate, so it is seldom tried again`,
  };
}
