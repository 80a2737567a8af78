import type { Probe, ProbeContext } from '../discover/context.ts';
import type { PlannedCertificate, Replica, Workload } from '../discover/workload.ts';
import { sha256Of } from '../input/x509.ts';
import { covers } from '../model/certificate.ts';
import { declaredSource } from '../model/entry.ts';
import type { Failure, Outcome } from '../model/failure.ts';
import { groupBy } from '../model/group.ts';
import { distinctNegotiated } from '../model/negotiated.ts';
import type { Answer } from '../model/observation.ts';
import { replicaKey } from '../model/probe.ts';
import { byText } from '../model/text.ts';
import type { Route } from '../net/dial.ts';
import { outcomeOf } from '../net/failure.ts';
import { type HandshakeOptions, handshake, hangUp } from '../net/handshake.ts';
import type { Question } from './handshakes.ts';

function answerKey({ serverName, onlyFamily, chain, clientCas = [] }: Answer): string {
  return [serverName, onlyFamily, ...chain.map(({ sha256 }) => sha256), ...[clientCas].flat()].join();
}

/** In a fixed order, so that two checks that see the same store the same. */
export function distinctAnswers(answers: readonly Answer[]): Answer[] {
  return [...groupBy(answers, answerKey)]
    .sort(([a], [b]) => byText(a, b))
    .map(([, equal]) => ({
      ...(equal.at(-1) ?? equal[0]),
      negotiated: distinctNegotiated(equal.flatMap(({ negotiated = [] }) => negotiated)),
    }));
}

/** Makes the connections in one run, so that a round-robin balancer gives each server its turn. Fails if all do. */
export async function sample(
  { deadline }: ProbeContext,
  route: Route,
  options: HandshakeOptions,
  count: number,
): Promise<Outcome<Answer[]>> {
  const ask = async (): Promise<Answer> => {
    const { socket, answer } = await handshake(deadline, route, options);
    hangUp(socket);
    return answer;
  };
  const outcomes = await Promise.all(Array.from({ length: count }, () => outcomeOf(ask())));
  const answers = outcomes.flatMap(({ value }) => value ?? []);
  return answers.length > 0 ? { value: distinctAnswers(answers) } : { failure: outcomes[0]?.failure as Failure };
}

const SAMPLES_AT_ONCE = 4;
/** Where anything has changed, an address gets this many times its samples. */
const AFTER_A_CHANGE = 3;

function samplesKey({ ref }: Replica, { name }: PlannedCertificate): string {
  return `${replicaKey(ref)}/${name}`;
}

/** For an address that this check does not sample. */
export function keepSamples(
  { memory, remembered }: ProbeContext,
  replica: Replica,
  certificate: PlannedCertificate,
): void {
  const key = samplesKey(replica, certificate);
  if (remembered.sampled[key]) memory.sampled[key] ??= remembered.sampled[key];
}

/** All that any client could be given at one address, starting from the first answer that it gave. */
export async function answersAt(
  context: ProbeContext,
  { samples = 1, bothKeyFamilies }: Workload,
  { replica, route, probe }: { replica: Replica; route: Route; probe: Probe },
  { certificate, options }: Question,
  first: Answer,
): Promise<Answer[]> {
  const { deadline, spec, memory, remembered } = context;
  let answers = [first];
  // The second half of the time is kept for the rest of the check.
  const hasTime = (): boolean => deadline.remaining() > spec.timeout / 2;
  const add = async (count: number, asked = options): Promise<void> => {
    for (let left = count; left > 0 && hasTime(); left -= SAMPLES_AT_ONCE) {
      const { value } = await sample(context, route, asked, Math.min(left, SAMPLES_AT_ONCE));
      if (!value) return;
      answers = distinctAnswers([...answers, ...value]);
    }
  };

  let count = 1;
  if (samples > 1) {
    const key = samplesKey(replica, certificate);
    const digest = (): string =>
      sha256Of(`${declaredSource(certificate)?.chain.value?.[0].sha256} ${answers.map(answerKey)}`).slice(0, 12);
    await add(samples - 1);
    const changed = answers.length > 1 || digest() !== remembered.sampled[key];
    if (changed) await add(samples * (AFTER_A_CHANGE - 1));
    memory.sampled[key] = digest();
    count = answers.length > 1 ? samples : 1;
  }

  const [leaf] = first.chain;
  if (!bothKeyFamilies || leaf.keyFamily === 'other') return answers;
  const otherFamily = leaf.keyFamily === 'RSA' ? 'ECDSA' : 'RSA';
  if (answers.some(({ chain }) => chain[0].keyFamily === otherFamily)) return answers;
  const { value: others = [], failure } = await sample(context, route, { ...options, onlyFamily: otherFamily }, count);
  // Only a refusal shows that the server has no such certificate.
  if (failure && (failure.kind === 'no-route' || deadline.signal.aborted))
    context.probes.push({ ...probe, failure: { ...failure, code: 'not-asked' } });
  // A server with no such certificate for this name may answer with its default one.
  const name = options.name && covers(leaf, options.name) ? options.name : undefined;
  return [
    ...answers,
    ...others.filter(({ chain: [other] }) => other.keyFamily === otherFamily && (!name || covers(other, name))),
  ];
}
