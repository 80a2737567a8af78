import { readCertificates } from '../input/certificates.ts';
import type { Described } from '../input/described.ts';
import { requireConfigMap } from '../kube/access-review.ts';
import {
  type ObjectKey,
  qualifiedName,
  readCaBundle,
  readSecret,
  type SecretContents,
  USUAL_CERTIFICATE_KEY,
} from '../kube/resources/secrets.ts';
import type { Chain } from '../model/certificate.ts';
import { LIMITS } from '../model/limits.ts';
import type { StoredChain, TrustBundle } from '../model/observation.ts';
import { API_PROBE, type Probed, type ProbeRef, probeId } from '../model/probe.ts';
import { type ConnectedContext, type Probe, recordProbe } from './context.ts';

const unusualKey = ({ key }: ObjectKey): string | undefined => (key === USUAL_CERTIFICATE_KEY ? undefined : key);

export function secretRef(secret: ObjectKey): ProbeRef {
  return { kind: 'object', type: 'Secret', namespace: secret.namespace, name: secret.name, key: unusualKey(secret) };
}

/** A source that was not read, which is no failure. What an earlier check read there still counts. */
export function unreadSource(place: Pick<StoredChain, 'location' | 'name'>): StoredChain {
  return { ...place, chain: { probe: API_PROBE, failure: { kind: 'absent', cause: 'it was not read' } } };
}

/** Nothing if the bytes hold no certificate, or a damaged one. */
export function chainIn(bytes: Uint8Array | string, described?: Described): Chain | undefined {
  try {
    return readCertificates(bytes, described).slice(0, LIMITS.chainLength) as Chain;
  } catch {
    return undefined;
  }
}

export async function probeSecret(
  context: ConnectedContext,
  secret: ObjectKey,
  probe: Omit<Probe, 'ref'> = {},
  readContents = (): Promise<SecretContents> => readSecret(context.cluster, secret),
): Promise<StoredChain> {
  const { name } = secret;
  const ref = secretRef(secret);
  const reading = context.once(probeId(ref), readContents);
  const read = await recordProbe(context, { rules: ['rotation-not-reflected'], ...probe, ref }, reading);
  const place = { location: qualifiedName(secret), name, key: unusualKey(secret) };
  if (!read.value) return { ...place, chain: read };
  const { chain, ...contents } = read.value;
  return { ...place, chain: { probe: read.probe, value: chain }, ...contents };
}

export function probeCaBundle(
  context: ConnectedContext,
  configMap: Required<ObjectKey>,
  probe: Omit<Probe, 'ref'> = {},
): Promise<Probed<TrustBundle>> {
  const { namespace, name, key } = configMap;
  const location = qualifiedName(configMap);
  const read = async (): Promise<TrustBundle> => {
    if (probe.grantedBy) await requireConfigMap(context, configMap);
    return readCaBundle(context.cluster, configMap);
  };
  return context.once(`bundle/${location}/${key}`, () =>
    recordProbe(
      context,
      { ref: { kind: 'object', type: 'ConfigMap', namespace, name }, rules: ['certificate-untrusted'], ...probe },
      read(),
    ),
  );
}
