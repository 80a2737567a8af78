import { readCertManager } from '../../discover/cert-manager.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import { probeOptInSecret } from '../../discover/opt-ins.ts';
import { sourceInRequest } from '../../discover/secret-source.ts';
import { isTrue } from '../../kube/resources/fields.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import type { ObjectKey } from '../../kube/resources/secrets.ts';
import type { StoredChain } from '../../model/observation.ts';
import type { StoredBundle } from '../../model/trust.ts';
import { AREA } from './facts.ts';
import { flagOf, secretOfVolume, variableOf } from './settings.ts';

/** Where istiod has its CA. */
export type IstioCa =
  /** `roots` are those that a plugged-in CA's Secret says are to be published. */
  | { kind: 'own'; secret: ObjectKey; source: StoredChain; roots: StoredBundle | undefined }
  /** Another CA signs the leaves, as with istio-csr, or istiod's own leaf does not show the one that does. */
  | { kind: 'other' };

const SELF_SIGNED = 'istio-ca-secret';

export async function readIstioCa(context: ConnectedContext, namespace: string, istiod: Pod): Promise<IstioCa> {
  const read = (name: string, key?: string): Promise<StoredChain | undefined> =>
    probeOptInSecret(context, AREA, { namespace, name, key });
  const ownLeafSecret = secretOfVolume(istiod, 'istio-csr-dns-cert');
  if (!signsItsOwnLeaf(istiod) || (ownLeafSecret && (await read(ownLeafSecret))?.chain.value)) return { kind: 'other' };

  const name = secretOfVolume(istiod, 'cacerts') ?? 'cacerts';
  const secret = { namespace, name };
  const inIstioFormat = await read(name, 'ca-cert.pem');
  if (inIstioFormat) {
    const [roots, above] = await Promise.all([read(name, 'root-cert.pem'), read(name, 'cert-chain.pem')]);
    const bundle = roots && { location: roots.location, certificates: roots.chain, writtenAt: roots.writtenAt };
    return { kind: 'own', secret, source: withChain(inIstioFormat, above), roots: bundle };
  }
  const inTlsFormat = await read(name);
  const selfSigned = inTlsFormat ? undefined : await read(SELF_SIGNED, 'ca-cert.pem');
  if (selfSigned)
    return { kind: 'own', secret: { namespace, name: SELF_SIGNED }, source: selfSigned, roots: undefined };

  const source = inTlsFormat ?? sourceInRequest(context, await readCertManager(context), secret, AREA);
  const { location, chain, cas = [], writtenAt } = source;
  const roots = cas.length > 0 ? { location, certificates: { probe: chain.probe, value: cas }, writtenAt } : undefined;
  return { kind: 'own', secret, source, roots };
}

function signsItsOwnLeaf(istiod: Pod): boolean {
  const provider = variableOf(istiod, 'PILOT_CERT_PROVIDER') ?? 'istiod';
  const isCaOn = isTrue(variableOf(istiod, 'ENABLE_CA_SERVER') ?? 'true');
  return provider === 'istiod' && isCaOn && !variableOf(istiod, 'EXTERNAL_CA') && !flagOf(istiod, 'tlsCertFile');
}

/** istiod sends the CAs of `cert-chain.pem`, which usually start with its own. */
function withChain(source: StoredChain, above: StoredChain | undefined): StoredChain {
  const { probe, value: own } = source.chain;
  if (!own || !above) return source;
  if (!above.chain.value) return { ...source, chain: above.chain };
  const further = above.chain.value.filter(({ sha256 }) => !own.some((each) => each.sha256 === sha256));
  return { ...source, chain: { probe, value: [...own, ...further] } };
}
