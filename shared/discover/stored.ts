import {
  type ObjectKey,
  qualifiedName,
  readCaBundle,
  readSecret,
  USUAL_CERTIFICATE_KEY,
} from '../kube/resources/secrets.ts';
import type { StoredChain, TrustBundle } from '../model/observation.ts';
import { type Probed, type ProbeRef, probeId } from '../model/probe.ts';
import { type ConnectedContext, type Probe, recordProbe } from './context.ts';

export function secretRef({ namespace, name, key }: ObjectKey): ProbeRef {
  return { kind: 'object', type: 'Secret', namespace, name, key: key === USUAL_CERTIFICATE_KEY ? undefined : key };
}

export async function probeSecret(
  context: ConnectedContext,
  secret: ObjectKey,
  probe: Omit<Probe, 'ref'> = {},
): Promise<StoredChain> {
  const { name } = secret;
  const ref = secretRef(secret);
  const reading = context.once(probeId(ref), () => readSecret(context.cluster, secret));
  const read = await recordProbe(context, { rules: ['rotation-not-reflected'], ...probe, ref }, reading);
  const place = { location: qualifiedName(secret), name };
  if (!read.value) return { ...place, chain: read };
  const { chain, keyFault, writtenAt } = read.value;
  return { ...place, chain: { probe: read.probe, value: chain }, keyFault, writtenAt };
}

export function probeCaBundle(
  context: ConnectedContext,
  configMap: Required<ObjectKey>,
  probe: Omit<Probe, 'ref'> = {},
): Promise<Probed<TrustBundle>> {
  const { namespace, name, key } = configMap;
  const location = qualifiedName(configMap);
  return context.once(`bundle/${location}/${key}`, () =>
    recordProbe(
      context,
      { ref: { kind: 'object', type: 'ConfigMap', namespace, name }, rules: ['certificate-untrusted'], ...probe },
      readCaBundle(context.cluster, configMap).then((certificates) => ({ location, certificates })),
    ),
  );
}
