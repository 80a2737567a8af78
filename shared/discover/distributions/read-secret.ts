import { fromDer } from '../../input/certificates.ts';
import { type ObjectKey, objectPath, readVersionedSecret, type SecretContents } from '../../kube/resources/secrets.ts';
import { readObjectVersion } from '../../kube/resources/versions.ts';
import type { Certificate, Chain } from '../../model/certificate.ts';
import type { ConnectedContext } from '../context.ts';
import { readIfChanged } from './if-changed.ts';

const encoded = ({ pem }: Certificate): string => pem.replace(/-----[A-Z ]+-----|\n/g, '');
const decoded = (base64: string): Certificate => fromDer(Buffer.from(base64, 'base64'));

/** A Secret of the control plane. While it is unchanged only its metadata is read, so its private key is not even sent. */
export async function readSecretIfChanged(context: ConnectedContext, secret: ObjectKey): Promise<SecretContents> {
  const { cluster } = context;
  const { chain, cas, ...facts } = await readIfChanged(context, {
    key: ['secrets', secret.namespace, secret.name, secret.key].join('/'),
    readVersion: () => readObjectVersion(cluster.api, objectPath('secrets', secret)),
    async read() {
      const { value, version } = await readVersionedSecret(cluster, secret);
      return { value: { ...value, chain: value.chain.map(encoded), cas: value.cas.map(encoded) }, version };
    },
  });
  return { ...facts, chain: chain.map(decoded) as Chain, cas: cas.map(decoded) };
}
