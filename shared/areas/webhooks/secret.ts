import { type Managed, readCertManager } from '../../discover/cert-manager.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import { sourceOf } from '../../discover/secret-source.ts';
import type { PodPort } from '../../discover/tenant-pods.ts';
import { objectName } from '../../kube/resources/fields.ts';
import { hostOf, type NamedService, serviceCaSecretOf } from '../../kube/resources/named-services.ts';
import { containerAt, mountsBehind, type SecretMount } from '../../kube/resources/secret-mounts.ts';
import { covers, nameMatches } from '../../model/certificate.ts';
import type { StoredChain } from '../../model/observation.ts';
import { distinct } from '../../model/text.ts';

/** Where the pods of a webhook have their certificate from. With no `name`, each may make its own. */
export interface WebhookSecret {
  name?: string;
  source?: StoredChain;
  alternatives: StoredChain[];
  managed?: Managed;
}

const MOST_READ = 4;

/** No object names a webhook's Secret, so this goes from the best evidence to the weakest. */
export async function secretBehind(
  context: ConnectedContext,
  service: NamedService,
  servers: readonly PodPort[],
): Promise<WebhookSecret> {
  const { namespace } = service.metadata;
  const host = hostOf(service.metadata);
  const { inNamespace, bySecret } = await readCertManager(context);
  const managedIn = (name: string): Managed | undefined => bySecret.get(`${namespace}/${name}`);
  const referencedByPods = distinct(servers.flatMap(secretsReferencedBy));

  const issuedForService = [
    ...inNamespace(namespace)
      .filter(({ certificate }) => certificate.spec.dnsNames?.some((name) => nameMatches(name.toLowerCase(), host)))
      .map(({ certificate }) => certificate.spec.secretName),
    serviceCaSecretOf(service) ?? [],
  ].flat();
  const issuedAndReferenced = issuedForService.filter((name) => referencedByPods.includes(name));
  const [likely = [], ...ofOtherPods] = servers.map(likelyServingSecrets);
  const likelyInAll = likely.filter((name) => ofOtherPods.every((own) => own.includes(name)));

  // A server may also read its Secret through the API, and then its pod shows none.
  const names =
    issuedAndReferenced.length > 0 ? issuedAndReferenced : [...likelyInAll, ...issuedForService, ...referencedByPods];
  const candidates = [...new Set(names)].slice(0, MOST_READ);
  const read = (name: string): Promise<StoredChain> => sourceOf(context, { namespace, name }, 'webhooks');
  const sources = await Promise.all(candidates.map(read));
  const [named, ...alternatives] = sources.filter(({ chain }) => chain.value && covers(chain.value[0], host));
  const name = named?.name ?? issuedAndReferenced[0] ?? likelyInAll[0] ?? issuedForService[0];
  if (name === undefined) return { alternatives: [] };
  return {
    name,
    source: sources.find((source) => source.name === name) ?? (await read(name)),
    alternatives,
    managed: managedIn(name),
  };
}

function secretsReferencedBy(server: PodPort): string[] {
  return [...mountsBehind(server.pod, server.port).map(({ secret }) => secret), ...namedInFlags(server)];
}

const SERVING_WORDS = /tls|ssl|cert|serving/i;
const OTHER_WORDS = /(^|[^a-z])(ca|cas|cacerts?|root|trust|truststore|etcd|kubeconfig)([^a-z]|$)|client/i;

/** By their names alone. A server that starts without a Secret has another way to a certificate. */
function likelyServingSecrets(server: PodPort): string[] {
  const looksServed = ({ secret, labels, optional }: SecretMount): boolean => {
    const words = [secret, ...labels];
    // A release's name, such as `cert-manager`, is in the names of all of its Secrets.
    const own = words.map((word) => word.replaceAll('cert-manager', ''));
    return !optional && own.some((word) => SERVING_WORDS.test(word)) && !own.some((word) => OTHER_WORDS.test(word));
  };
  const mounted = mountsBehind(server.pod, server.port).filter(looksServed);
  return [...mounted.map(({ secret }) => secret), ...namedInFlags(server)];
}

/** As in `--tlsSecretName=NAME` or `--cert-secret NAME`. */
function namedInFlags({ pod, port }: PodPort): string[] {
  const { command = [], args = [] } = containerAt(pod, port) ?? pod.spec.containers[0] ?? {};
  return [...command, ...args].flatMap((word, index, words) => {
    const [flag = '', value = words[index + 1]] = word.split('=');
    const parts = flag.replace(/(?<=[a-z])(?=[A-Z])/g, '-');
    const namesSecret = /^-.*secret(-?name)?$/i.test(parts) && SERVING_WORDS.test(parts) && !OTHER_WORDS.test(parts);
    return (namesSecret && objectName.safeParse(value).data) || [];
  });
}
