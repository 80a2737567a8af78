import { type CertificateRef, shortFingerprint } from '../../model/certificate.ts';
import { type Remedy, startingWith } from '../../model/remedy.ts';
import { type CertManagerRenewer, isFirstIssuance, TIME_TO_ISSUE } from '../../model/renewer.ts';
import { counted } from '../../model/text.ts';
import { type Duration, formatInstant, type Instant } from '../../model/time.ts';
import { type Condition, cause, type Facts, findingKey } from '../condition.ts';
import { clusterNow, toLocalTime } from '../context.ts';
import { endingOf } from '../ending.ts';
import { policyFor } from '../overrides.ts';
import { windowOf } from '../track/grace.ts';

/** What cert-manager reports of one entry. */
export interface Renewal extends CertManagerRenewer {
  owner: Pick<Condition, 'area' | 'namespace' | 'component' | 'certificate'>;
  /** The one in the Secret or, where that is not known, the one that its replicas agree on. */
  leaf: CertificateRef | undefined;
  /** That leaf, and those that its copies and replicas hold. */
  leavesInUse: CertificateRef[];
}

const aboutOf = ({ secret }: Renewal): string => `renewal/${secret}`;

/** The cause of whatever cert-manager reports of a Secret whose certificate has ended. */
export const endedCause = ({ secret }: Renewal): string => `ended|${secret}`;

export function hasExpired(facts: Facts, { notAfter }: Renewal): boolean {
  return notAfter !== undefined && notAfter < clusterNow(facts);
}

export function isSecretLost({ state, inUse }: Renewal): boolean {
  return state === 'missing' && inUse;
}

function withReason(says: string, { reason }: Renewal): string {
  return `${says}${reason ? `: ${reason.replace(/\.$/, '')}` : ', and has not begun to'}.`;
}

/** Why an expired certificate has no successor, if cert-manager is trying. */
export function whyNotRenewed(renewal: Renewal): string | undefined {
  const isTrying = renewal.failure || renewal.issuing;
  return isTrying && renewal.reason ? withReason('cert-manager has not renewed it', renewal) : undefined;
}

function commonParts(renewal: Renewal): Omit<Condition, 'rule' | 'summary' | 'evidence'> {
  const { owner, secret, remedy, dependsOn, leaf } = renewal;
  const groupBy = leaf && [shortFingerprint(leaf)];
  return {
    ...owner,
    about: aboutOf(renewal),
    subject: `renewal of ${secret}`,
    replicas: [],
    remedy,
    dependsOn,
    groupBy,
  };
}

function attemptsOf({ failure }: Renewal): string[] {
  return failure ? [`${counted(failure.attempts, 'attempt')} failed.`] : [];
}

interface Delay {
  began: Instant;
  allowed: Duration;
  says: string;
}

/** An issuance outside the schedule is no news until it is stuck, unless it continues one that was. */
function delayOf(renewal: Renewal, now: Instant, isOpen: boolean): Delay | undefined {
  const { secret, state, dueAt, notAfter = 0, failure, issuing } = renewal;
  const isFirst = isFirstIssuance(state);
  const lateSince = !isFirst && dueAt !== undefined && dueAt <= now ? dueAt : undefined;
  if (failure && !isFirst)
    return { began: lateSince ?? failure.at ?? now, allowed: 0, says: `cert-manager fails to renew ${secret}` };

  const began = failure?.at ?? issuing?.since;
  const isStuck = began !== undefined && (isOpen || now - began >= TIME_TO_ISSUE);
  if (lateSince !== undefined) {
    // A short-lived certificate gets a quarter of the time that it has left.
    const left = Math.max(0, notAfter - lateSince);
    const says = `cert-manager has not renewed ${secret}, which was due at ${formatInstant(lateSince)}`;
    const earliest = isStuck ? Math.min(began, lateSince) : lateSince;
    return { began: earliest, allowed: Math.round(Math.min(TIME_TO_ISSUE, left / 4)), says };
  }
  if (!isStuck) return undefined;
  const what = isFirst ? `has never issued ${secret}` : `has not reissued ${secret}`;
  return {
    began,
    allowed: TIME_TO_ISSUE,
    says: `cert-manager ${what}, and has been trying since ${formatInstant(began)}`,
  };
}

export function lateOrFailing(facts: Facts, renewal: Renewal): Condition[] {
  const { leaf, state, inUse, notBefore, notAfter, failure, issuing } = renewal;
  const open = facts.earlier.findings[findingKey('renewal-overdue', aboutOf(renewal))];
  const delay = delayOf(renewal, clusterNow(facts), open !== undefined);
  const isExpired = hasExpired(facts, renewal);
  const isAbandoned = isExpired && !inUse && !open && !failure && !issuing;
  if (!delay || isAbandoned) return [];

  const since = open?.finding.since ?? toLocalTime(facts, delay.began);
  const isTemporary = state === 'temporary' || state === 'replaced-by-temporary';
  const holds = isTemporary
    ? "The Secret holds cert-manager's temporary certificate, which clients refuse."
    : notAfter && `Its certificate ${isExpired ? 'expired' : 'expires'} at ${formatInstant(notAfter)}.`;
  const ofLeaf = leaf ? [cause.outdated(leaf)] : [];
  return [
    {
      ...commonParts(renewal),
      rule: 'renewal-overdue',
      summary: withReason(delay.says, renewal),
      evidence: [...(holds ? [holds] : []), ...attemptsOf(renewal)],
      since,
      severity: isTemporary && inUse ? 'critical' : undefined,
      ending: inUse && notBefore && notAfter ? endingOf({ notBefore, notAfter }) : undefined,
      fires: { at: since + delay.allowed },
      explains: isTemporary ? ofLeaf : [],
      symptomOf: [...ofLeaf, endedCause(renewal), cause.unusableSecret(renewal.secret)],
    },
  ];
}

export function whileSecretIsLost({ remedy }: Renewal): Remedy {
  return startingWith('Leave the running pods alone: they have the only copy, and a new pod cannot start.', remedy);
}

/** Deleting the Secret is a usual way to have it reissued, so cert-manager gets the grace of a reload. */
export function lostSecret(facts: Facts, renewal: Renewal): Condition[] {
  if (!isSecretLost(renewal)) return [];
  const { secret, owner, issuing, failure } = renewal;
  const open = facts.earlier.findings[findingKey('certificate-unusable', aboutOf(renewal))];
  const since = open?.finding.since ?? toLocalTime(facts, issuing?.since ?? failure?.at ?? clusterNow(facts));
  const says = `The Secret ${secret} is missing, so no new pod that mounts it can start. cert-manager has not issued it anew`;
  return [
    {
      ...commonParts(renewal),
      rule: 'certificate-unusable',
      subject: secret,
      summary: withReason(says, renewal),
      remedy: whileSecretIsLost(renewal),
      evidence: attemptsOf(renewal),
      since,
      fires: { at: since + (failure ? 0 : windowOf(policyFor(facts.policy, owner), 'reload')) },
      explains: [cause.unusableSecret(secret)],
      symptomOf: [cause.unusableSecret(secret)],
    },
  ];
}

/** By the Certificate's dates alone. `isTold` says that another condition tells of the expiry, from what was seen. */
export function expiredByStatus(facts: Facts, renewal: Renewal, isTold: boolean): Condition[] {
  const { secret, notAfter, inUse } = renewal;
  const why = whyNotRenewed(renewal);
  const open = facts.earlier.findings[findingKey('certificate-expired', aboutOf(renewal))];
  if (!notAfter || !hasExpired(facts, renewal) || (!open && (isTold || !why))) return [];
  return [
    {
      ...commonParts(renewal),
      rule: 'certificate-expired',
      summary: `The certificate in ${secret} expired at ${formatInstant(notAfter)}. ${why ?? ''}`.trim(),
      evidence: inUse ? [] : ['Nothing was seen to use it. If nothing does, delete its Certificate.'],
      since: toLocalTime(facts, notAfter),
      severity: inUse ? undefined : 'warning',
      explains: isTold ? [] : [endedCause(renewal)],
      symptomOf: [endedCause(renewal)],
    },
  ];
}
