import { type Condition, cause, type Facts } from '../../../judge/condition.ts';
import { clusterNow, toLocalTime } from '../../../judge/context.ts';
import { overdue } from '../../../judge/overdue.ts';
import { contextFor } from '../../../judge/overrides.ts';
import { aboutDates } from '../../../judge/rules/in-use.ts';
import { aboutCertificate } from '../../../judge/rules/stale.ts';
import type { Certificate } from '../../../model/certificate.ts';
import type { ServerGroup } from '../../../model/entry.ts';
import { trustReading } from '../../../model/issuer-bundle.ts';
import { formatInstant } from '../../../model/time.ts';

type Common = Omit<Condition, 'rule' | 'summary'>;

/** Where no handshake shows which CA a webhook needs, it is still sure to fail once the last in its caBundle has expired. */
function lastCas(facts: Facts): { ca: Certificate; of: ServerGroup; words: string; common: Common }[] {
  const judged = new Set(facts.issuers.map(({ certificate, scope }) => `${certificate.sha256}|${scope}`));
  return facts.certificates.flatMap((tracked) => {
    const { area, namespace = '', trust, served, dependsOn } = tracked.observation;
    const bundle = area === 'webhooks' ? trustReading(trust)?.value : undefined;
    const [ca] = bundle?.certificates.toSorted((a, b) => b.notAfter - a.notAfter) ?? [];
    const noneAnswers = served.length > 0 && served.every(({ answers }) => answers.failure);
    const scope = `${area}|${namespace}`;
    if (!bundle || !ca || !noneAnswers || judged.has(`${ca.sha256}|${scope}`)) return [];
    judged.add(`${ca.sha256}|${scope}`);
    const common: Common = {
      ...aboutCertificate(tracked),
      ...aboutDates(tracked.observation, ca, scope),
      replicas: [],
      remedy: ['Make a new CA, add it to the caBundle, and then give the webhook a certificate from it.'],
      evidence: ['No CA in that bundle lasts longer. The webhook itself could not be asked.'],
      dependsOn,
    };
    return { ca, of: tracked.observation, words: `The CA "${ca.subject}" in ${bundle.location}`, common };
  });
}

export function webhookBundleExpired(facts: Facts): Condition[] {
  return lastCas(facts)
    .filter(({ ca }) => ca.notAfter < clusterNow(facts))
    .map(({ ca, words, common }) => ({
      ...common,
      rule: 'certificate-expired',
      summary: `${words} expired at ${formatInstant(ca.notAfter)}.`,
      since: toLocalTime(facts, ca.notAfter),
      explains: [cause.outdated(ca)],
    }));
}

export function webhookBundleOverdue(facts: Facts): Condition[] {
  return lastCas(facts).flatMap(({ ca, of, words, common }): Condition[] => {
    const life = ca.notAfter - ca.notBefore;
    const found = overdue(contextFor(facts, common), { certificate: ca, role: ca.isCa ? 'ca' : 'leaf', life, of });
    if (!found) return [];
    const { says, ...timing } = found;
    return [{ ...common, ...timing, summary: `${words} ${says}.` }];
  });
}
