import { type Managed, readCertManager } from '../../discover/cert-manager.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import { sourceOf } from '../../discover/secret-source.ts';
import type { PodPort } from '../../discover/tenant-pods.ts';
import { asObjectName } from '../../kube/resources/fields.ts';
import { hostOf, type NamedService, serviceCaSecretOf } from '../../kube/resources/named-services.ts';
import { containerAt, mountsBehind, type SecretMount } from '../../kube/resources/secret-mounts.ts';
import { covers, nameMatches } from '../../model/certificate.ts';
import type { StoredChain } from '../../model/observation.ts';
import { distinct } from '../../model/text.ts';

/** Where the pods of a webhook have their certificate from. With no `source`, each may make its own. */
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
  mustHaveName: boolean,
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
  const source = sources.find((each) => each.name === name) ?? (await read(name));
  // The apiserver would refuse it, so pods that work serve something else, and are compared with each other.
  const isWrongGuess = mustHaveName && !named && source.chain.value !== undefined && !issuedForService.includes(name);
  return { name, source: isWrongGuess ? undefined : source, alternatives, managed: managedIn(name) };
}

function secretsReferencedBy(server: PodPort): string[] {
  const mounted = mountsBehind(server.pod, server.port).map(({ secret }) => secret);
  return [...mounted, ...namedInSettings(server, SERVING_WORDS), ...namedInSettings(server, /webhook.*name$/i)];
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
  return [...mounted.map(({ secret }) => secret), ...namedInSettings(server, SERVING_WORDS)];
}

/** As in `--tlsSecretName=NAME`, `--cert-secret NAME`, or the variable `TLS_SECRET_NAME`. `words` must be in the setting. */
function namedInSettings({ pod, port }: PodPort, words: RegExp): string[] {
  const { command = [], args = [], env = [] } = containerAt(pod, port) ?? pod.spec.containers[0] ?? {};
  const flags = [...command, ...args].flatMap((word, index, all) => {
    const [flag = '', value = all[index + 1]] = word.split('=');
    const name = flag.replace(/(?<=[a-z])(?=[A-Z])/g, '-');
    return /^-.*secret(-?name)?$/i.test(name) ? { name, value } : [];
  });
  // A variable whose name ends in SECRET more often holds one than names one.
  const variables = env.filter(({ name }) => /secret_?name$/i.test(name));
  return [...flags, ...variables]
    .filter(({ name }) => words.test(name) && !OTHER_WORDS.test(name))
    .flatMap(({ value }) => asObjectName(value) ?? []);
}
