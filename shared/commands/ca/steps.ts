import type { Tracking } from '../../judge/track.ts';
import type { Certificate } from '../../model/certificate.ts';
import type { Remedy } from '../../model/remedy.ts';
import type { Instant } from '../../model/time.ts';
import type { Cas } from './cas.ts';

/** In the order in which they must be taken. */
export const STEPS = ['trust', 'reissue', 'drop'] as const;
export type Step = (typeof STEPS)[number];

/** The step that each reason blocks, where it is only one. */
export const BLOCKED_STEP = {
  'lacks-new-ca': 'trust',
  'refuses-new-client': 'trust',
  'issued-by-old-ca': 'reissue',
  'keeps-old-ca': 'drop',
} as const;

export interface Blocker {
  /** A component, a certificate or a bundle. */
  subject: string;
  /** Null for what is stored. */
  replica: string | null;
  reason: keyof typeof BLOCKED_STEP | 'not-restarted' | 'same-subject' | 'signer-unseen' | 'roots-unseen';
  /** Of the certificate that the old CA issued. */
  serial?: string;
  /** A sentence about the replica or, without one, the subject. */
  cause: string;
  /** What someone must do, where no controller will. */
  cure?: string;
  /** How to restart the subject, where that clears it. In JSON it is text. */
  restart?: Remedy;
}

/** What one part of the cluster shows of a rotation. */
export type Evidence =
  /** `unsettled` may be a blocker, and what was seen cannot tell. */
  | (Blocker & { kind: 'blocker' | 'unsettled'; step: Step })
  /** It trusts one of the CAs, or was issued by one. */
  | { kind: 'concerned'; what: 'replica' | 'bundle' | 'certificate'; key: string }
  /** An apiserver that accepted a client certificate of the new CA. */
  | { kind: 'proven'; replica: string }
  | { kind: 'not-seen'; text: string };

export function blocker(found: Blocker & { reason: keyof typeof BLOCKED_STEP }): Evidence {
  return { kind: 'blocker', step: BLOCKED_STEP[found.reason], ...found };
}

/** What one poll saw of a cluster. */
export interface CaFacts {
  facts: Tracking['facts'];
  cas: Cas;
  /** The CAs in the kubeconfig. */
  trusted: Certificate[];
  /** rotawatch's client certificate with its chain, and whether it is the only credential that was sent. */
  client?: { chain: Certificate[]; alone: boolean };
  /** By signing certificate, the earliest time from which a poll showed that only the new CA signs. Each poll adds to it. */
  newCaSignsFrom?: Map<string, Instant>;
}
