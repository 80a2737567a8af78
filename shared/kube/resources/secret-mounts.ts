import { onceForEach } from '../../model/once-for-each.ts';
import type { Pod, PodContainer } from './pods.ts';

/** One way in which a container gets a Secret. */
export interface SecretMount {
  secret: string;
  container: PodContainer;
  /** Only a `volume` follows the Secret. `init` is any use by a container that has ended before the others start. */
  by: 'volume' | 'subPath' | 'env' | 'init';
  /** The volume's name and where it is mounted, or the variable's name. */
  labels: string[];
  /** The keys that it takes, unless it takes all. */
  keys?: string[];
  /** The pod starts without it. */
  optional: boolean;
}

/** The keys under which a Secret holds what a client trusts. */
const CA_KEY = /^(ca|ca-bundle|service-ca|root-?ca|truststore)\.\w+$/i;

/** Leaves out a container that takes only the CA from a Secret: it is a client of that certificate's server. */
export function secretMountsOf(pod: Pod): SecretMount[] {
  return allMountsOf(pod).filter((mount) => !takesOnlyCa(mount));
}

export function takesOnlyCa({ keys }: SecretMount): boolean {
  return keys?.every((key) => CA_KEY.test(key)) === true;
}

export const allMountsOf: (pod: Pod) => readonly SecretMount[] = onceForEach(findMounts);

function findMounts({ spec }: Pod): SecretMount[] {
  const runsOnce = (container: PodContainer): boolean =>
    !spec.containers.includes(container) && container.restartPolicy !== 'Always';
  return [...spec.containers, ...(spec.initContainers ?? [])].flatMap((container) => {
    const mounts = [...asFiles(spec, container), ...asVariables(container)];
    return runsOnce(container) ? mounts.map((mount): SecretMount => ({ ...mount, by: 'init' })) : mounts;
  });
}

function asFiles({ volumes = [] }: Pod['spec'], container: PodContainer): SecretMount[] {
  return (container.volumeMounts ?? []).flatMap(({ name, mountPath, subPath, subPathExpr }) => {
    const volume = volumes.find((each) => each.name === name);
    const sources = [
      ...(volume?.secret ? [{ ...volume.secret, name: volume.secret.secretName }] : []),
      ...(volume?.projected?.sources ?? []).flatMap(({ secret }) => secret ?? []),
    ];
    return sources.flatMap(({ name: secret, items, optional = false }): SecretMount[] => {
      const mounted = items?.filter(({ path }) => !subPath || path === subPath || path.startsWith(`${subPath}/`));
      const keys = mounted?.map(({ key }) => key) ?? (subPath ? [subPath] : undefined);
      const by = subPath || subPathExpr ? 'subPath' : 'volume';
      return secret ? [{ secret, container, by, labels: [name, mountPath], keys, optional }] : [];
    });
  });
}

function asVariables(container: PodContainer): SecretMount[] {
  const { env = [], envFrom = [] } = container;
  const references = [
    ...env.flatMap(({ name, valueFrom }) => {
      const reference = valueFrom?.secretKeyRef;
      return reference ? [{ ...reference, labels: [name], keys: [reference.key] }] : [];
    }),
    ...envFrom.flatMap(({ secretRef }) => (secretRef ? [{ ...secretRef, labels: [], keys: undefined }] : [])),
  ];
  return references.flatMap(({ name: secret, labels, keys, optional = false }): SecretMount[] =>
    secret ? [{ secret, container, by: 'env', labels, keys, optional }] : [],
  );
}

/** The containers that keep running. */
export function runningContainers({ spec }: Pod): PodContainer[] {
  return [...spec.containers, ...(spec.initContainers ?? []).filter(({ restartPolicy }) => restartPolicy === 'Always')];
}

/** The container that declares a port. A pod need not declare the ports that it listens on. */
export function containerAt(pod: Pod, port: number): PodContainer | undefined {
  return runningContainers(pod).find(({ ports }) => ports?.some(({ containerPort }) => containerPort === port));
}

/** The mounts from which the server on a port can have its certificate. An init container passes files on to any. */
export function mountsBehind(pod: Pod, port: number): SecretMount[] {
  const server = containerAt(pod, port);
  return secretMountsOf(pod).filter(({ container, by }) => !server || container === server || by === 'init');
}
