import { type Condition, cause, type Facts, findingKey } from '../../../judge/condition.ts';
import { toLocalTime } from '../../../judge/context.ts';
import { isMountedButNotServed } from '../../../judge/leaves-in-use.ts';
import { policyFor, subjectOf } from '../../../judge/overrides.ts';
import { renewLeafRemedy } from '../../../judge/rules/ca-remedies.ts';
import { aboutCertificate } from '../../../judge/rules/stale.ts';
import { windowOf } from '../../../judge/track/grace.ts';
import { issuerBundleOf, SECRET_CAS_PROBE } from '../../../model/issuer-bundle.ts';
import { distinct } from '../../../model/text.ts';

const rule = 'certificate-untrusted';

/**
 * A server's leaf is of a CA that its issuer has replaced, and another Secret of that issuer has only the new one.
 * Nothing shows whether that Secret's pods call this server, so it is a warning.
 */
export function issuerChanged(facts: Facts): Condition[] {
  return facts.entries.flatMap(({ groups }): Condition[] => {
    const inUse = groups.filter((each) => each.observation.usage === 'serving' && !isMountedButNotServed(each));
    const [found] = inUse.flatMap((tracked) => {
      const bundle = issuerBundleOf(tracked.observation);
      return bundle?.from === 'secret' && bundle.newer ? { leaf: bundle.leaf, newer: bundle.newer, tracked } : [];
    });
    if (!found) return [];
    const { tracked, leaf, newer } = found;
    const { observation } = tracked;
    const holders = tracked.locations.filter(({ held }) => held.some(({ sha256 }) => sha256 === leaf.sha256));
    const about = `${observation.id}|issuer`;
    const writtenAt = facts.first && newer.writtenAt ? toLocalTime(facts, newer.writtenAt) : facts.now;
    const since = facts.earlier.findings[findingKey(rule, about)]?.finding.since ?? writtenAt;
    return [
      {
        ...aboutCertificate(tracked),
        about,
        subject: `${observation.subject} of a former CA`,
        rule,
        severity: 'warning',
        replicas: distinct(holders.map(({ name }) => name)),
        summary: `The certificate ${observation.name} of ${observation.component} is of a CA that its issuer has replaced: clients that trust only ${newer.location} will refuse it.`,
        remedy: renewLeafRemedy(facts, observation),
        evidence: ['Both Certificates have the same issuerRef.'],
        groupBy: [newer.location],
        since,
        fires: { at: since + windowOf(policyFor(facts.policy, subjectOf(observation)), observation.arrival) },
        dependsOn: distinct([
          ...holders.map((each) => each.probe),
          ...observation.dependsOn,
          SECRET_CAS_PROBE,
          newer.probe,
        ]),
        symptomOf: [cause.refused(leaf)],
      },
    ];
  });
}
