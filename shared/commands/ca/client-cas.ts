import { namedCas, portOf } from '../../judge/track/trust-groups.ts';
import { APISERVER } from '../../model/cluster.ts';
import type { ReplicaObservation } from '../../model/observation.ts';
import { counted, distinct, listed } from '../../model/text.ts';
import { type Cas, issuerOf, keepsItsKey, type Trusted } from './cas.ts';
import { type BLOCKED_STEP, blocker, type CaFacts, type Evidence } from './steps.ts';

/** How a replica answered a request with a client certificate of one of the CAs. */
interface Proof {
  of: 'old' | 'next';
  accepted: boolean;
}

interface Server {
  subject: string;
  replica: string;
  named: string[];
  proof?: Proof;
}

/** A 403 also shows that the certificate was accepted: one that is not gets a 401. */
function proofAt({ cas, client }: CaFacts, replica: ReplicaObservation | undefined): Proof | undefined {
  const of = client?.alone && !keepsItsKey(cas) ? issuerOf(client.chain, cas) : undefined;
  if (!of || !replica?.metrics) return undefined;
  // A chain through a cross-signed CA is also accepted by a replica that has only the old one.
  if (
    of === 'next' &&
    client?.chain.some((each) => each.isCa && each.keyId === cas.next.keyId && each.issuer !== each.subject)
  )
    return undefined;
  if (replica.refusedCertificate) return { of, accepted: false };
  const { value, failure } = replica.metrics;
  return value || failure.code === 'permission-denied' ? { of, accepted: true } : undefined;
}

/** Nothing where it names once the subject that both CAs have, and no proof says which it is. */
function acceptedBy({ named, proof }: Server, { next, old }: Cas): Trusted | undefined {
  const count = named.filter((subject) => subject === next.subject).length;
  const namesOld = old.some(({ subject }) => subject !== next.subject && named.includes(subject));
  const hasNamesake = old.some(({ subject }) => subject === next.subject);
  if (hasNamesake && count === 1) {
    const isNext = proof && (proof.of === 'next') === proof.accepted;
    return isNext === undefined ? undefined : { next: isNext, old: namesOld || !isNext };
  }
  return { next: proof?.of === 'next' ? proof.accepted : count > 0, old: namesOld || (hasNamesake && count > 1) };
}

function serversOf(seen: CaFacts): { servers: Server[]; misleading: string[]; unreadable: string[] } {
  const { observation } = seen.facts;
  const replicas = new Map(observation.components.flatMap((each) => each.replicas).map((each) => [each.key, each]));
  const [servers, sampled] = [new Map<string, Server>(), new Map<string, Server>()];
  const [misleading, unreadable]: [string[], string[]] = [[], []];
  for (const certificate of observation.certificates) {
    const subject = portOf(observation, certificate);
    for (const served of certificate.served) {
      const { key, name, answers } = served;
      const named = namedCas(served);
      if (answers.value?.some(({ clientCas }) => clientCas === 'unreadable')) unreadable.push(name);
      if (!named) continue;
      if (observation.namesOutdatedCas?.has(key)) misleading.push(name);
      else if (served.sampled) {
        for (const { clientCas } of answers.value ?? [])
          if (Array.isArray(clientCas))
            sampled.set(`${key} ${clientCas}`, { subject, replica: `a replica behind ${name}`, named: clientCas });
      } else {
        const proof = certificate.area === 'control-plane' ? proofAt(seen, replicas.get(key)) : undefined;
        servers.set(`${key} ${named}`, { subject, replica: name, named, proof });
      }
    }
  }
  const direct = new Set([...servers.values()].map(({ subject }) => subject));
  const behindBalancers = [...sampled.values()].filter(({ subject }) => !direct.has(subject));
  return { servers: [...servers.values(), ...behindBalancers], misleading, unreadable };
}

const CANNOT_TELL = 'It names one CA with the subject that both have, and a handshake does not show which.';
const HOW_TO_TELL = 'Run this with a kubeconfig whose client certificate is from the new CA.';

/** What the client CAs that replicas name, and their answers to rotawatch's own certificate, show. */
export function clientCaEvidence(seen: CaFacts): Evidence[] {
  const { cas } = seen;
  const { servers, misleading, unreadable } = serversOf(seen);
  const apiservers = servers.filter(({ subject }) => subject === APISERVER);
  const apiserversAreDone =
    apiservers.length > 0 && apiservers.every((each) => acceptedBy(each, cas)?.old === false && each.proof?.accepted);

  const evidence = servers.flatMap((server): Evidence[] => {
    const { subject, replica, proof } = server;
    const accepted = acceptedBy(server, cas);
    const concerned: Evidence = { kind: 'concerned', what: 'replica', key: replica };
    if (!accepted) {
      // A replica that is sent no credential can never show which CA it has, so it must not block the last step.
      if (apiserversAreDone)
        return [
          concerned,
          { kind: 'not-seen', text: `Which of the two CAs ${replica} accepts: they have one subject.` },
        ];
      const cause = subject === APISERVER && !keepsItsKey(cas) ? `${CANNOT_TELL} ${HOW_TO_TELL}` : CANNOT_TELL;
      return [
        concerned,
        ...(['trust', 'drop'] as const).map(
          (step): Evidence => ({ kind: 'unsettled', step, subject, replica, reason: 'same-subject', cause }),
        ),
      ];
    }
    const refused = proof?.of === 'next' && !proof.accepted;
    if (!accepted.old && !accepted.next && !(refused && subject === APISERVER)) return [];
    const found: Evidence[] = [concerned];
    const block = (reason: keyof typeof BLOCKED_STEP, cause: string): number =>
      found.push(blocker({ subject, replica, reason, cause }));
    if (refused) block('refuses-new-client', 'It answers 401 to a client certificate of the new CA.');
    else if (!accepted.next) block('lacks-new-ca', 'It accepts clients of the old CA, and not of the new one.');
    if (accepted.old) block('keeps-old-ca', 'It still accepts clients of the old CA.');
    if (subject === APISERVER && proof?.of === 'next' && proof.accepted) found.push({ kind: 'proven', replica });
    return found;
  });

  const unproven = apiservers.filter(({ proof }) => proof?.of !== 'next').map(({ replica }) => replica);
  const hasNewClient = seen.client && issuerOf(seen.client.chain, cas) === 'next';
  const notes = [
    evidence.length > 0 &&
      unproven.length > 0 &&
      (hasNewClient
        ? `Whether ${listed(unproven)} would accept a client of the new CA: no request there proved it.`
        : `Whether the apiservers accept a client of the new CA: a handshake shows only subjects. ${HOW_TO_TELL}`),
    misleading.length > 0 &&
      `The client CAs of ${counted(distinct(misleading).length, 'kubelet')}: before 1.36 a kubelet names those that it started with.`,
    ...distinct(unreadable).map((name) => `The client CAs of ${name}: its list could not be read.`),
  ];
  return [...evidence, ...notes.flatMap((text): Evidence[] => (text ? [{ kind: 'not-seen', text }] : []))];
}
