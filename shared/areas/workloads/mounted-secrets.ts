import { maxBy } from 'es-toolkit/array/maxBy';
import { type ConnectedContext, withoutOptIn } from '../../discover/context.ts';
import { lateRenewerOf } from '../../discover/late-renewers.ts';
import { sourceOf } from '../../discover/secret-source.ts';
import { optOutProbe, optsOut } from '../../discover/tenants.ts';
import { SERVING_DEFAULTS, type Workload } from '../../discover/workload.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import { allMountsOf, type SecretMount, takesOnlyCa } from '../../kube/resources/secret-mounts.ts';
import { fromSource } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import type { StoredChain } from '../../model/observation.ts';
import { counted } from '../../model/text.ts';
import { guessContents, mayHoldCertificate } from './mount-names.ts';
import { AREA } from './names.ts';
import { type Namespace, notCovered, recordUnknownPort } from './namespace.ts';
import { holdsServingCertificate, mayReadSecrets } from './read-mounted.ts';
import { serverTrustOf } from './server-trust.ts';

interface MountedSecret {
  name: string;
  mounts: (SecretMount & { pod: Pod })[];
}

export interface Accounted {
  /** It has an entry already, or has opted out. */
  has(secret: string): boolean;
  /** A server that is asked mounts it, and may be serving it. */
  mayBeAsked(secret: string): boolean;
}

const MOST_SECRETS = 500;

/** The certificates in mounted Secrets that no socket is asked for. */
export async function mountedSecrets(
  context: ConnectedContext,
  namespace: Namespace,
  accounted: Accounted,
): Promise<Workload[]> {
  const mounts = (namespace.pods.value ?? []).flatMap((pod) =>
    allMountsOf(pod)
      .filter((mount) => mayHoldCertificate(mount) && !accounted.has(mount.secret))
      .filter(() => !optsOut(context, 'Pod', { ...pod.metadata, namespace: namespace.name }))
      .map((mount) => ({ ...mount, pod })),
  );
  if (mounts.length === 0) return [];
  const mayRead = await mayReadSecrets(context, namespace.name);
  const likely = mounts.filter((mount) => guessContents(mount) && !mount.optional);
  const wanted = new Set([...likely, ...(mayRead ? mounts : [])].map(({ secret }) => secret));
  const bySecret = groupBy(mounts, ({ secret }) => secret);
  const secrets = [...wanted].map((name): MountedSecret => ({ name, mounts: bySecret.get(name) ?? [] }));
  const leftOut = secrets.splice(MOST_SECRETS);
  if (leftOut.length > 0) {
    const label = `${counted(leftOut.length, 'further Secret')} that pods mount in ${namespace.name}`;
    const cause = `at most ${MOST_SECRETS} are looked at in one namespace`;
    notCovered(context, namespace.name, { name: `mounted/${namespace.name}`, label, cause });
  }
  const found = secrets.map((secret) =>
    (mayRead ? readOne : guessOne)(context, namespace, secret, accounted.mayBeAsked(secret.name)),
  );
  return (await Promise.all(found)).flatMap((workload) => workload ?? []);
}

async function guessOne(
  context: ConnectedContext,
  namespace: Namespace,
  secret: MountedSecret,
  mayBeAsked: boolean,
): Promise<Workload | undefined> {
  const key = { namespace: namespace.name, name: secret.name };
  if (secret.mounts.some((mount) => guessContents(mount) === 'serving'))
    return mayBeAsked
      ? undefined
      : workloadOf(context, namespace, secret, await sourceOf(context, key, AREA), 'serving');
  const location = `${key.namespace}/${key.name}`;
  const why = withoutOptIn(context.spec.skip.includes('secrets'), '--secrets-in NAMESPACE');
  notCovered(context, key.namespace, {
    name: location,
    label: `the client certificates or CAs in ${location}`,
    ...why,
  });
  return undefined;
}

async function readOne(
  context: ConnectedContext,
  namespace: Namespace,
  secret: MountedSecret,
  mayBeAsked: boolean,
): Promise<Workload | undefined> {
  const { name, mounts } = secret;
  const read = (key?: string): Promise<StoredChain> =>
    sourceOf(context, { namespace: namespace.name, name, key }, AREA);
  const caKey = mounts.every(takesOnlyCa) ? mounts[0]?.keys?.[0] : undefined;
  let source = await read(caKey);
  if (source.chain.failure?.kind === 'absent' && !caKey && mounts.some(guessContents)) source = await read('ca.crt');
  if (!source.chain.value) return undefined;
  const isClients = mounts.every((mount) => guessContents(mount) === 'client');
  const isServing = holdsServingCertificate(source) && !isClients && !mayBeAsked;
  return workloadOf(context, namespace, secret, withLongestCa(source), isServing ? 'serving' : 'stored-only');
}

/** A bundle often keeps CAs that have ended, and that no client needs. It fails only when all have. */
function withLongestCa(source: StoredChain): StoredChain {
  const { probe, value } = source.chain;
  if (!value?.[0].isCa || source.keyFault !== 'absent') return source;
  const longest = maxBy(value, ({ notAfter }) => notAfter);
  return { ...source, chain: { probe, value: [longest] } };
}

async function workloadOf(
  context: ConnectedContext,
  { name: namespace, dependsOn }: Namespace,
  { mounts: [first] }: MountedSecret,
  source: StoredChain,
  usage: 'serving' | 'stored-only',
): Promise<Workload> {
  const name = source.location;
  const remedies = {
    renew: `Put a new certificate in the Secret ${name}, and see that the pods that mount it load it.`,
  };
  const optOuts = first ? [optOutProbe('Pod', { ...first.pod.metadata, namespace })] : [];
  const notAsked = usage === 'serving' ? recordUnknownPort(context, namespace, name, 'mounted') : undefined;
  const probes = [...dependsOn, source.chain.probe, ...optOuts];
  const planned = {
    ...SERVING_DEFAULTS,
    name,
    usage,
    expected: fromSource(source),
    serverNames: [],
    notAsked,
    dependsOn: probes,
    remedies,
  };
  const trust = source.chain.value?.[0].isCa ? {} : await serverTrustOf(context, planned);
  return {
    component: name,
    namespace,
    membership: 'transient',
    replicas: [],
    renewer: lateRenewerOf([], source.labelKeys),
    certificates: [{ ...planned, ...trust }],
    remedies,
  };
}
