import { sourceNoun } from '../../model/entry.ts';
import { issuerBundleOf, trustReading } from '../../model/issuer-bundle.ts';
import type { RemedyAction } from '../../model/remedy.ts';
import { distinct } from '../../model/text.ts';
import { type Condition, cause, type Facts, findingKey, keptOpen } from '../condition.ts';
import { policyFor, subjectOf } from '../overrides.ts';
import { refusedSince } from '../refused-since.ts';
import type { CertificateLocation } from '../track/certificate-locations.ts';
import { deadlineOf, windowOf } from '../track/grace.ts';
import { trustAppliesTo } from '../trust/issuer-bundles.ts';
import { otherCause, refusalRemedy } from '../trust/refusal-remedies.ts';
import { refusalFinder } from '../trust/refusals.ts';
import { metricsCauses, reachedAs } from './in-use.ts';
import { aboutCertificate, adviceRequest, holdingsOf, unusableCause } from './stale.ts';

const LEAVE_THE_OTHERS =
  'Until then, do not restart or redeploy the other replicas: they still serve the former certificate, which clients accept.';

/** Stands for OpenSSL's code of a chain that it was not shown. */
const NOT_VERIFIED = 'NOT_VERIFIED';

export function certificateUntrusted(facts: Facts): Condition[] {
  return facts.certificates.flatMap((tracked): Condition[] => {
    const { id, name, component, dependsOn, trust, arrival, namedByUser, sniConfig } = tracked.observation;
    // A provider's hours of grace are for a certificate that clients still accept.
    const isByProvider = arrival === 'provider';
    const refusalOf = refusalFinder(facts, tracked.observation);
    const isStale = (location: CertificateLocation): boolean =>
      tracked.stale.some((each) => each.location === location);
    const refused = tracked.locations.flatMap((location) =>
      (location.answers ?? []).flatMap((answer) => {
        const refusal = refusalOf(answer, location.sampled);
        // A replica that has not heard of a name answers with its default certificate. That is a stuck rotation.
        const lacksName = refusal?.kind === 'name' || refusal?.kind === 'placeholder';
        const isDefault = lacksName && isStale(location) && !isByProvider;
        const applies = refusal?.kind === 'name' || trustAppliesTo(tracked, answer.chain[0]);
        return refusal && !isDefault && applies ? [{ refusal, location, answer, leaf: answer.chain[0] }] : [];
      }),
    );
    const open = facts.earlier.findings[findingKey('certificate-untrusted', id)];
    const certain = refused.filter(({ refusal }) => !refusal.doubtful);
    // A reload mends a stale replica, so the cause to tell is that of the others.
    const [first] = [...certain.filter(({ location }) => !isStale(location)), ...certain, ...refused];
    if (!first) {
      // One clean answer from an address that stands for several servers clears nothing.
      const unconfirmed = tracked.locations.some(
        ({ name, held }) => open?.finding.replicas.includes(name) && held.some(({ missed }) => missed),
      );
      return open && unconfirmed ? [keptOpen(open, id)] : [];
    }

    const replicas = distinct(refused.map(({ location }) => location.name));
    const bundle = trustReading(trust);
    const since = open?.finding.since ?? refusedSince(facts, tracked, refused, bundle?.value?.writtenAt) ?? facts.now;
    const steppedAt = facts.components[component]?.steppedAt;
    const allStale = refused.every(({ location }) => isStale(location));
    const { current, source } = tracked;
    const advise = (action: RemedyAction) => facts.advise(action, adviceRequest(tracked, replicas));
    const stored = source?.chain && { ...first.answer, chain: source.chain, verifyError: NOT_VERIFIED };
    // A reload is no help while clients would refuse what it loads.
    const toMend = allStale ? stored && refusalOf(stored, first.location.sampled) : first.refusal;
    const remedy = [...(toMend ? refusalRemedy(toMend, tracked, advise) : []), ...(allStale ? advise('reload') : [])];
    const currentIsRefused = current !== undefined && refused.some(({ leaf }) => leaf.sha256 === current.sha256);
    // These are what still works. The usual remedy for them would spread the refused certificate.
    const accepted = distinct(
      tracked.stale.flatMap(({ location }) =>
        currentIsRefused && location.stage === 'replica' && !replicas.includes(location.name) ? location.name : [],
      ),
    );
    const leaveAlone = accepted.length > 0 ? [LEAVE_THE_OTHERS] : [];
    // People update a kubeconfig or the configuration, and a rollout changes which certificate a name gets.
    const isConfigured = namedByUser && !issuerBundleOf(tracked.observation);
    const trustChangesSlowly = trust === 'kubeconfig' || isConfigured || sniConfig !== undefined;
    const usual = isByProvider ? 'reload' : arrival;
    const window = windowOf(
      policyFor(facts.policy, subjectOf(tracked.observation)),
      trustChangesSlowly ? 'rollout' : usual,
    );
    return [
      {
        ...aboutCertificate(tracked),
        rule: 'certificate-untrusted',
        replicas,
        severity: certain.length > 0 ? undefined : 'warning',
        summary: `Clients of ${component} ${certain.length > 0 ? 'will' : 'may'} refuse the certificate that it serves as ${name}: ${first.refusal.why}.`,
        remedy: [...remedy, ...leaveAlone, ...otherCause(toMend)],
        seen: holdingsOf(tracked).filter(({ holder }) => !accepted.includes(holder)),
        evidence: [
          ...(source ? [`Its ${sourceNoun(arrival)} is ${source.location}.`] : []),
          ...reachedAs(facts, tracked, first.leaf),
        ],
        since,
        fires: { at: deadlineOf(facts, since, window, { steppedAt }) },
        dependsOn: distinct([
          ...refused.map(({ location }) => location.probe),
          ...dependsOn,
          ...(bundle?.probe ? [bundle.probe] : []),
        ]),
        explains: [
          ...distinct(refused.map(({ leaf }) => cause.refused(leaf))),
          ...metricsCauses(facts, replicas),
          ...(current && accepted.length > 0 ? [cause.rotation(current, component)] : []),
        ],
        symptomOf: allStale || !source ? unusableCause(tracked) : [],
        symptomOfAll: distinct(refused.map(({ leaf }) => cause.outdated(leaf))),
      },
    ];
  });
}
