import { distinct } from '../../model/text.ts';
import { type Condition, cause, type Facts, findingKey } from '../condition.ts';
import { policyFor, subjectOf } from '../overrides.ts';
import { refusedSince } from '../refused-since.ts';
import type { CertificateLocation } from '../track/certificate-locations.ts';
import { deadlineOf, windowOf } from '../track/grace.ts';
import { refusalFinder } from '../trust/refusals.ts';
import { metricsCauses, reachedAs } from './in-use.ts';
import { aboutCertificate, adviceRequest, holdingsOf, unusableCause } from './stale.ts';

const LEAVE_THE_OTHERS =
  'Until then, do not restart or redeploy the other replicas: they still serve the former certificate, which clients accept.';

export function certificateUntrusted(facts: Facts): Condition[] {
  return facts.certificates.flatMap((tracked): Condition[] => {
    const { id, name, component, dependsOn, trust, arrival, namedByUser, sniConfig } = tracked.observation;
    const refusalOf = refusalFinder(facts.observation, tracked.observation);
    const isStale = (location: CertificateLocation): boolean =>
      tracked.stale.some((each) => each.location === location);
    const refused = tracked.locations.flatMap((location) =>
      (location.answers ?? []).flatMap((answer) => {
        const refusal = refusalOf(answer, location.sampled);
        // A replica that has not heard of a name answers with its default certificate. That is a stuck rotation.
        const isDefault = refusal?.kind === 'name' && isStale(location);
        return refusal && !isDefault ? [{ ...refusal, location, leaf: answer.chain[0] }] : [];
      }),
    );
    const open = facts.earlier.findings[findingKey('certificate-untrusted', id)];
    const [first] = refused;
    if (!first) {
      // One clean answer from an address that stands for several servers clears nothing.
      const unconfirmed = tracked.locations.some(
        ({ name, held }) => open?.finding.replicas.includes(name) && held.some(({ missed }) => missed),
      );
      return open && unconfirmed
        ? [{ ...open.finding, ...open, about: id, fires: { at: open.finding.deadline }, remembered: true }]
        : [];
    }

    const replicas = distinct(refused.map(({ location }) => location.name));
    const bundle = typeof trust === 'object' ? trust : undefined;
    const since = open?.finding.since ?? refusedSince(facts, tracked, refused, bundle?.value?.writtenAt) ?? facts.now;
    const steppedAt = facts.components[component]?.steppedAt;
    const allStale = refused.every(({ location }) => isStale(location));
    const action = allStale ? 'reload' : first.kind === 'name' ? 'add-name' : 'trust';
    const { current, source } = tracked;
    const currentIsRefused = current !== undefined && refused.some(({ leaf }) => leaf.sha256 === current.sha256);
    // These are what still works. The usual remedy for them would spread the refused certificate.
    const accepted = distinct(
      tracked.stale.flatMap(({ location }) =>
        currentIsRefused && location.stage === 'replica' && !replicas.includes(location.name) ? location.name : [],
      ),
    );
    const leaveAlone = accepted.length > 0 ? [LEAVE_THE_OTHERS] : [];
    // People update a kubeconfig or the configuration, and a rollout changes which certificate a name gets.
    const trustChangesSlowly = trust === 'kubeconfig' || namedByUser || sniConfig !== undefined;
    const window = windowOf(
      policyFor(facts.policy, subjectOf(tracked.observation)),
      trustChangesSlowly ? 'rollout' : arrival,
    );
    return [
      {
        ...aboutCertificate(tracked),
        rule: 'certificate-untrusted',
        replicas,
        summary: `Clients of ${component} will refuse the certificate that it serves as ${name}: ${first.why}.`,
        remedy: [...facts.advise(action, adviceRequest(tracked, replicas)), ...leaveAlone],
        seen: holdingsOf(tracked).filter(({ holder }) => !accepted.includes(holder)),
        evidence: [...(source ? [`Its Secret is ${source.location}.`] : []), ...reachedAs(facts, tracked, first.leaf)],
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
