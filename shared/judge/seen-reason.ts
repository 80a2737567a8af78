import { declaredSource } from '../model/entry.ts';
import type { TrackedEntry } from './track/certificates.ts';

/** Why an entry whose replicas were all seen is not proven, and what that leaves open. */
export function whyOnlySeen({ groups: [{ observation, source, basis }] }: TrackedEntry): string {
  if (source?.chain && observation.usage === 'signing')
    return `A replica's own leaf is from before ${source.location} changed, so it does not yet show what that replica signs with.`;
  if (source?.chain) return `A replica serves a certificate that is unrelated to ${source.location}.`;
  const location = declaredSource(observation)?.location;
  const lack = location ? `${location} was not read` : 'No source is known for it';
  if (source) return `${lack}, so its replicas are compared with what that held before.`;
  if (basis === 'peers') return `${lack}, so its replicas are only compared with each other.`;
  return `${lack}, and each replica may have its own, so a stale one shows only by its dates.`;
}
