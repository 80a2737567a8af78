import { type Certificate, type CertificateRef, refOf } from '../../model/certificate.ts';
import type { CertificateObservation } from '../../model/observation.ts';
import type { EndingLeaf, EntryOutlook, Hazard } from '../../model/outlook.ts';
import { distinct, someOf } from '../../model/text.ts';
import type { LeafInUse } from '../leaves-in-use.ts';
import type { TrackedEntry } from '../track/certificates.ts';

/** What the hazards of one entry are found from. */
export interface EntryFacts extends TrackedEntry {
  inUse: LeafInUse[];
  leaves: EntryOutlook['leaves'];
  /** Its hazards at the check before. */
  before: Hazard[];
}

export function ownerOf({
  name: certificate,
  component,
  area,
  namespace,
}: Pick<CertificateObservation, 'name' | 'component' | 'area' | 'namespace'>): Pick<
  Hazard,
  'certificate' | 'component' | 'area' | 'namespace'
> {
  return { certificate, component, area, namespace };
}

/** Browsers refuse a public CA's certificate that lacks timestamps of Certificate Transparency, and no other CA adds them. */
export function endingLeaf(ref: CertificateRef, seen: Certificate | undefined, holders: readonly string[]): EndingLeaf {
  return { ...refOf(ref), isPublic: seen?.hasCtTimestamps || undefined, heldBy: someOf(distinct(holders), 3) };
}
