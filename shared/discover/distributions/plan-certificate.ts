import { DECLARED, fromSource, INFERRED_FROM_NAME, storedChains } from '../../model/entry.ts';
import type { StoredChain } from '../../model/observation.ts';
import { API_PROBE, type ProbeId } from '../../model/probe.ts';
import { type Remedy, startingWith } from '../../model/remedy.ts';
import type { ConnectedContext } from '../context.ts';
import { probeCaBundle, probeSecret } from '../stored.ts';
import type { PlannedCertificate } from '../workload.ts';
import type { CertificateProfile } from './profile.ts';
import { readSecretIfChanged } from './read-secret.ts';

const OF_CONTROL_PLANE = {
  binding: DECLARED,
  renewer: { kind: 'distribution' },
  mustHaveName: true,
  staleSeverity: 'critical',
} as const;

/** Reads the Secrets and the CA bundle that a profile names for one certificate. */
export async function planCertificate(
  context: ConnectedContext,
  profile: CertificateProfile,
  parents: ProbeId[] = [API_PROBE],
): Promise<PlannedCertificate> {
  const {
    source: sourceSecret,
    copies: copySecrets = [],
    trust: trusted,
    expected = fromSource(undefined),
    ...declared
  } = profile;
  const { skip } = context.spec;
  const skipped = skip.includes('secrets') || (profile.usage !== 'serving' && skip.includes('client-secrets'));
  const grantedBy = profile.usage !== 'serving' ? '--client-secrets' : undefined;
  const secrets = sourceSecret && !skipped ? [sourceSecret, ...copySecrets] : [];
  const [[source, ...copies], trust] = await Promise.all([
    Promise.all(
      secrets.map((secret) =>
        probeSecret(context, secret, { parents, grantedBy }, () => readSecretIfChanged(context, secret)),
      ),
    ),
    typeof trusted === 'object' ? probeCaBundle(context, trusted) : trusted,
  ]);
  return {
    ...OF_CONTROL_PLANE,
    ...declared,
    expected: source ? fromSource(source, copies) : expected,
    trust,
    dependsOn: parents,
  };
}

/** Nothing for one whose Secrets are not granted or do not exist, since no socket shows it either. */
export async function planStoredOnly(
  context: ConnectedContext,
  profile: CertificateProfile,
): Promise<PlannedCertificate[]> {
  const planned = await planCertificate(context, profile);
  const stored = storedChains(planned);
  const isWithheld = ({ chain: { failure } }: StoredChain): boolean =>
    failure?.kind === 'forbidden' || failure?.kind === 'absent';
  if (stored.every(isWithheld)) return [];
  const [source, ...copies] = stored.map(leafOnly);
  return [{ ...planned, expected: fromSource(source, copies) }];
}

/** An operator may leave the CAs out of a copy, as it does with csr-signer. */
function leafOnly(stored: StoredChain): StoredChain {
  const { probe, value } = stored.chain;
  return value ? { ...stored, chain: { probe, value: [value[0]] } } : stored;
}

const LOOPBACK_NAME = 'apiserver-loopback-client';

/** An apiserver calls itself with a certificate that it makes when it starts and never renews. It shows it to anyone. */
export function loopbackCertificate(restart: Remedy): PlannedCertificate {
  return {
    ...OF_CONTROL_PLANE,
    name: LOOPBACK_NAME,
    usage: 'serving',
    arrival: 'rollout',
    expected: { from: 'per-replica', origin: 'process-start' },
    binding: INFERRED_FROM_NAME,
    dependsOn: [API_PROBE],
    serverNames: [LOOPBACK_NAME],
    remedies: {
      renew: startingWith(
        'An apiserver makes this certificate when it starts, and stops working when it expires.',
        restart,
      ),
    },
  };
}
