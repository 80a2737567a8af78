import type { ProbeContext } from '../discover/context.ts';
import type { PlannedCertificate, Replica } from '../discover/workload.ts';
import { type Described, describedIn } from '../input/described.ts';
import type { Outcome } from '../model/failure.ts';
import { trustReading } from '../model/issuer-bundle.ts';
import { isMeshIdentity } from '../model/mesh.ts';
import type { RouteName } from '../model/observation.ts';
import { replicaKey } from '../model/probe.ts';
import { retrying } from '../net/deadline.ts';
import type { Route } from '../net/dial.ts';
import { outcomeOf, ProbeError, probeError } from '../net/failure.ts';
import {
  HANDSHAKES_AT_ONCE,
  type Handshake,
  type HandshakeOptions,
  handshake,
  handshakeForRequest,
  hangUp,
  type Refusal,
} from '../net/handshake.ts';
import { isRefusal, type RefusalPolicy } from './refusing-ports.ts';
import { byFirstRoute } from './routes.ts';

/** A handshake to make, for one name of one certificate. */
export interface Question {
  certificate: PlannedCertificate;
  options: HandshakeOptions;
}

/** A replica that was reached, and how each question to it went. */
export interface Contact {
  route: Route;
  routeName: RouteName;
  results: (Question & { outcome: Outcome<Handshake> })[];
}

/** The one handshake that is to carry a scrape, and so the client certificate. */
export interface ScrapeHandshake {
  name: string;
  client: HandshakeOptions['client'];
  refusalOn(route: RouteName): Refusal;
}

interface Expectation {
  /** It or a sibling has answered before, or the user named it. */
  expected: boolean;
  /** A mesh or a firewall may take the connection and reset it, so a reset is one more missing route. */
  mayBeClosedOff: boolean;
  refusals?: RefusalPolicy;
}

/** The CAs by which OpenSSL verifies it. The kubeconfig's come with `extraCas`. */
export function caFor({ server }: ProbeContext, { trust }: PlannedCertificate): HandshakeOptions['ca'] {
  const bundle = trustReading(trust)?.value;
  return bundle?.certificates.map(({ pem }) => pem).join('\n') ?? server?.ca;
}

/** Only a scheduled check relies on what earlier ones read of a certificate. */
export function describedFor({ occasion, remembered }: ProbeContext): Described | undefined {
  return occasion === 'scheduled' ? describedIn(remembered.handshakes) : undefined;
}

function questionsFor(
  context: ProbeContext,
  { host, protocols }: Replica,
  certificates: readonly PlannedCertificate[],
  described: Described | undefined,
): Question[] {
  return certificates.flatMap((certificate) => {
    const ca = caFor(context, certificate);
    return certificate.serverNames.map((name) => ({
      certificate,
      options: { name: name ?? host, ca, protocols, described },
    }));
  });
}

/** A new handshake for each name of each certificate, by the first route that works. The first ones are left open. */
export function contact(
  context: ProbeContext,
  replica: Replica,
  certificates: readonly PlannedCertificate[],
  { expected, mayBeClosedOff, refusals }: Expectation,
  { described, scrape }: { described?: Described; scrape?: ScrapeHandshake } = {},
): Promise<Outcome<Contact>> {
  const choice = { key: replicaKey(replica.ref), routes: replica.routes, expected, refusals };
  return byFirstRoute(context, choice, async (route, routeName) => {
    const questions = questionsFor(context, replica, certificates, described);
    const scraped =
      scrape && questions.slice(0, HANDSHAKES_AT_ONCE).find(({ options }) => options.name === scrape.name);
    const ask = (question: Question): Promise<Handshake> =>
      retryingReset(context, refusals, () =>
        scrape && question === scraped
          ? handshakeForRequest(context.deadline, route, question.options, scrape.client, scrape.refusalOn(routeName))
          : handshake(context.deadline, route, question.options).then((peer) =>
              replica.hasSidecar && routeName === 'direct' ? unlessFromSidecar(peer, question) : peer,
            ),
      );
    // The first few show whether this route works, so that a dead one costs one timeout however many names there are.
    const settled = await Promise.allSettled(questions.slice(0, HANDSHAKES_AT_ONCE).map(ask));
    const [first] = settled;
    const showsRoute = (each: (typeof settled)[number], index: number): boolean =>
      each.status === 'fulfilled' ||
      (questions[index]?.certificate.ownProbe !== undefined &&
        probeError(each.reason).details.code === 'name-rejected');
    if (first?.status === 'rejected' && !settled.some(showsRoute)) {
      const { message, details } = probeError(first.reason);
      throw mayBeClosedOff && details.reset ? new ProbeError('no-route', message, details) : first.reason;
    }

    const finish = async (question: Question, index: number): Promise<Handshake> => {
      const tried = settled[index];
      if (tried?.status === 'fulfilled') return tried.value;
      if (tried && probeError(tried.reason).kind !== 'no-route') throw tried.reason;
      const peer = await ask(question);
      hangUp(peer.socket);
      return peer;
    };
    const results = await Promise.all(
      questions.map(async (question, index): Promise<Contact['results'][number]> => {
        const { value, failure } = await outcomeOf(finish(question, index));
        if (value) return { ...question, outcome: { value } };
        const cause = `for ${question.options.name}: ${failure.cause}`;
        const code = failure.code === 'name-rejected' ? failure.code : undefined;
        return { ...question, outcome: { failure: { kind: 'broken', code, cause } } };
      }),
    );
    return { route, routeName, results };
  });
}

function unlessFromSidecar(peer: Handshake, { options }: Question): Handshake {
  if (!isMeshIdentity(peer.answer.chain[0], options.name)) return peer;
  hangUp(peer.socket);
  throw new ProbeError('broken', "its mesh's sidecar answers in its place", { code: 'sidecar-answers' });
}

/** A reset may be chance, so it is tried again. After a refusal or a timeout, another route is more likely to work. */
function retryingReset(
  { deadline }: ProbeContext,
  refusals: RefusalPolicy | undefined,
  attempt: () => Promise<Handshake>,
): Promise<Handshake> {
  return retrying(deadline, 2, () =>
    attempt().catch((thrown: unknown) => {
      const error = probeError(thrown);
      const isLeftAlone = refusals !== undefined && isRefusal(error) && !error.details.reset;
      throw error.kind === 'broken' && !isLeftAlone ? error : error.with({ retryAfter: undefined });
    }),
  );
}

export function hangUpAll(reached: Contact | undefined, except?: Handshake): void {
  for (const { outcome } of reached?.results ?? [])
    if (outcome.value && outcome.value !== except) hangUp(outcome.value.socket);
}
