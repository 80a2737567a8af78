import { type Certificate, type CertificateRef, shortFingerprint } from '../model/certificate.ts';
import { isInferredFrom } from '../model/entry.ts';
import type { ProbeId } from '../model/probe.ts';
import { distinct } from '../model/text.ts';
import type { TrackedCertificate } from './track/certificates.ts';
import { seenNow } from './track/locations.ts';
import { dateScopeOf } from './trust/issuers.ts';

/** One particular leaf, and every place where it is stored or served. */
export interface LeafInUse {
  ref: CertificateRef;
  /** Absent if this check saw it nowhere, and only remembers it in a place that it could not see. */
  seen?: Certificate;
  of: TrackedCertificate;
  stored: string[];
  replicas: string[];
  /** With repeats. */
  probes: ProbeId[];
  /** Its Secret or the other replicas have moved on from it. */
  succeeded: boolean;
}

/** A leaf that one certificate has in five places is listed once. One that two owners have is listed for each. */
export function leavesInUse(certificates: readonly TrackedCertificate[]): LeafInUse[] {
  const found = new Map<string, LeafInUse>();
  for (const of of certificates) {
    const scope = dateScopeOf(of.observation);
    const inUseAt = (ref: CertificateRef, probe: ProbeId): LeafInUse => {
      const key = `${shortFingerprint(ref)}|${scope}`;
      const inUse = found.get(key) ?? {
        ref,
        of,
        stored: [],
        replicas: [],
        probes: [],
        succeeded: isSucceeded(of, ref),
      };
      inUse.probes.push(probe, ...of.observation.dependsOn);
      found.set(key, inUse);
      return inUse;
    };
    if (of.source && !isMountedButNotServed(of)) {
      const inUse = inUseAt(of.source.leaf, of.source.probe);
      inUse.seen ??= of.source.chain?.[0];
      inUse.stored.push(of.source.location);
    }
    for (const location of of.locations) {
      for (const held of location.held) {
        const inUse = inUseAt(held, location.probe);
        if (seenNow(location, held)) inUse.seen ??= location.seen?.find(([{ sha256 }]) => sha256 === held.sha256)?.[0];
        (location.stage === 'copy' ? inUse.stored : inUse.replicas).push(location.name);
      }
    }
  }
  for (const inUse of found.values()) {
    inUse.stored = distinct(inUse.stored);
    inUse.replicas = distinct(inUse.replicas);
  }
  return [...found.values()];
}

function isSucceeded({ observation, stale, current, basis }: TrackedCertificate, { sha256 }: CertificateRef): boolean {
  const isUnrelated = isInferredFrom(observation, 'mount') && !stale.some(({ held }) => held.sha256 === sha256);
  const isNotCurrent = current !== undefined && current.sha256 !== sha256;
  return basis === 'unknown' || (isNotCurrent && !isUnrelated);
}

/** A Secret that pods mount, and that nothing was ever seen to serve. */
export function isMountedButNotServed({ observation, source, locations, stale }: TrackedCertificate): boolean {
  if (!isInferredFrom(observation, 'mount')) return false;
  const isHeld = locations.some(({ held }) => held.some(({ sha256 }) => sha256 === source?.leaf.sha256));
  // Where no pod can be asked, as from a function, the mount is all that there is to go by.
  const noneAnswers = observation.served.length > 0 && observation.served.every(({ answers }) => answers.failure);
  return !isHeld && stale.length === 0 && !noneAnswers;
}
