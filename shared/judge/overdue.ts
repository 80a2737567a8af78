import { minBy } from 'es-toolkit/array/minBy';
import { WHOLE_CLUSTER_AREA } from '../model/area.ts';
import type { Certificate, CertificateRef } from '../model/certificate.ts';
import { CONTROL_PLANE_COMPONENTS } from '../model/cluster.ts';
import { declaredSource } from '../model/entry.ts';
import type { CertificateObservation } from '../model/observation.ts';
import { type AddOnRenewer, type ProviderRenewer, TIME_TO_ISSUE } from '../model/renewer.ts';
import { RULE_DEFAULTS } from '../model/rules.ts';
import { DAY, type Duration, formatInstant, type Instant } from '../model/time.ts';
import { type Condition, cause } from './condition.ts';
import { type CheckContext, clusterNow, toLocalTime } from './context.ts';

/** A certificate whose dates are judged, and the server group that has it or needs it. */
export interface Dated {
  certificate: Certificate;
  role: 'leaf' | 'ca';
  life: Duration;
  of: CertificateObservation;
}

/** A certificate is overdue with this much time left. `says` follows its name in a sentence. */
interface Threshold {
  left: Duration;
  says: string;
}

/** What the conditions about an overdue certificate have alike, or nothing if it is not overdue. `openSince` is its finding's. */
export function overdue(
  context: CheckContext,
  dated: Dated,
  openSince?: Instant,
): (Pick<Condition, 'rule' | 'since' | 'fires' | 'ending' | 'symptomOf'> & { says: string }) | undefined {
  const { certificate, life } = dated;
  const { notAfter } = certificate;
  const { left, says } = thresholdOf(context, dated);
  const due = Math.round(notAfter - left);
  const isLate = clusterNow(context) > due;
  const obstacle = providerOf(dated)?.obstacle;
  if (!isLate && !obstacle) return undefined;
  const common = {
    rule: 'renewal-overdue' as const,
    ending: { notAfter, life },
    symptomOf: [cause.outdated(certificate)],
  };
  const expires = `expires at ${formatInstant(notAfter)}`;
  if (!obstacle)
    return { ...common, since: toLocalTime(context, due), says: `${says} with no successor, and ${expires}` };

  // A provider may date its report anew at each attempt.
  const since = Math.min(toLocalTime(context, Math.min(due, obstacle.since ?? due)), openSince ?? context.now);
  const mayPass = obstacle.state === 'waiting' && !isLate;
  return { ...common, since, fires: { after: mayPass ? TIME_TO_ISSUE : 0 }, says: `${expires}, and ${obstacle.says}` };
}

/** A provider speaks of the leaf in the source, and not of its CAs. */
export function providerOf({
  certificate,
  of,
}: Pick<Dated, 'of'> & { certificate: CertificateRef }): ProviderRenewer | undefined {
  const isInSource = declaredSource(of)?.chain.value?.[0].sha256 === certificate.sha256;
  return of.renewer.kind === 'provider' && isInSource ? of.renewer : undefined;
}

const USUAL_SHARE = RULE_DEFAULTS['renewal-overdue'].lifeUsed;
/** A kubelet renews at a random moment between 70% and 90% of the life. */
const KUBELET_SHARE = 0.92;
/** Many add-ons and public CAs renew with 30 days left, however long the life. */
const MOST_DAYS_LEFT = { leaf: 28, ca: 60 };
/** What lives this briefly is renewed by a program, and some do so as late as at 90%. */
const SHORT_LIFE = 8 * DAY;
const SHORT_LIFE_SHARE = 0.95;
/** What a renewer gets after its own renewal point. */
const TIME_TO_RENEW = DAY;
/** A provider may take three days to validate the names again. */
const PROVIDER_TIME_TO_RENEW = 4 * DAY;
/** Issuers start a life early, to allow for clocks that are behind. */
const MOST_BACKDATING = DAY;

/** A share that the user has set is exact. Otherwise the latest of the points that apply counts. */
function thresholdOf({ policy, observation }: CheckContext, dated: Dated): Threshold {
  const { certificate, role, life, of } = dated;
  const pastShare = (share: number): Threshold => ({
    left: (1 - share) * life,
    says: `is past ${Math.round(share * 100)}% of its life`,
  });
  const pastRenewal = (renewer: string, left: Duration, time = TIME_TO_RENEW): Threshold => ({
    left: left - Math.min(time, left / 10),
    says: `is past the point at which ${renewer} renews it,`,
  });
  const set = policy.rules['renewal-overdue']?.lifeUsed;
  if (set !== undefined) return pastShare(set);

  const provider = providerOf(dated);
  if (provider?.leftAtRenewal) return pastRenewal(provider.name, provider.leftAtRenewal, PROVIDER_TIME_TO_RENEW);

  const { renewer } = of;
  const later: Threshold[] = [];
  if (certificate.commonName?.startsWith('system:node:')) later.push(pastShare(KUBELET_SHARE));
  const left = observation.lifetimes?.leftAtRenewal;
  if (renewer.kind === 'distribution' && role === 'leaf' && left !== undefined)
    later.push(pastRenewal('its distribution', left));
  if (!isClustersOwn(of)) {
    const days = MOST_DAYS_LEFT[role];
    later.push({ left: days * DAY, says: `is in its last ${days} days` });
    if (life <= SHORT_LIFE) later.push(pastShare(SHORT_LIFE_SHARE));
  }
  if (renewer.kind === 'add-on' && isIssuedByAddOn(renewer, life))
    later.push(pastRenewal(renewer.name, renewer.leftAtRenewal));
  return minBy([pastShare(USUAL_SHARE), ...later], ({ left }) => left);
}

/** A certificate that lives longer than the add-on's own was brought by its user. */
export function isIssuedByAddOn(addOn: AddOnRenewer, life: Duration): boolean {
  return life <= addOn.life + MOST_BACKDATING;
}

/** Whether it is a certificate of the control plane, or another that the distribution issues, as for etcd or a kubelet. */
export function isClustersOwn({ area, component, renewer }: CertificateObservation): boolean {
  return area === WHOLE_CLUSTER_AREA || renewer.kind === 'distribution' || CONTROL_PLANE_COMPONENTS.includes(component);
}
