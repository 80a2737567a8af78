import type { ServedChains } from '../model/observation.ts';
import type { Proof } from '../model/result.ts';
import type { TrackedCertificate, TrackedEntry } from './track/certificates.ts';

export function proofOf({ groups }: TrackedEntry): Proof {
  const served = groups.flatMap(({ observation }) => observation.served);
  if (!served.some(({ answers }) => answers.value)) return groups.some(shouldBeServed) ? 'unseen' : 'stored';
  const isWhole = ({ observation }: TrackedCertificate): boolean => observation.served.every(isReplicaSeen);
  if (!groups.every(isWhole)) return 'sampled';
  return groups[0].source?.chain ? 'proven' : 'seen';
}

function isReplicaSeen({ sampled, answers }: ServedChains): boolean {
  return !sampled && answers.value !== undefined;
}

function shouldBeServed({ observation: { usage, served, binding } }: TrackedCertificate): boolean {
  return usage === 'serving' && (served.length > 0 || binding.kind === 'declared');
}
