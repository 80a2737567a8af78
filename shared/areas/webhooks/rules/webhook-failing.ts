import { type Condition, cause, findingKey, keptOpen } from '../../../judge/condition.ts';
import { clusterNow } from '../../../judge/context.ts';
import { policyFor } from '../../../judge/overrides.ts';
import { windowOf } from '../../../judge/track/grace.ts';
import { trustedCas } from '../../../model/issuer-bundle.ts';
import { command, type Remedy } from '../../../model/remedy.ts';
import { counted, distinct, someOf } from '../../../model/text.ts';
import { formatInstant, HOUR } from '../../../model/time.ts';
import type { CallCounts, CalledServer, FailingWebhook, WebhookFacts } from '../facts.ts';

/** How long a finding that has not fired waits for another call to a webhook whose last calls all failed. */
const AWAIT_NEXT_CALL = HOUR;

/** Only new failures open or fire a finding. One that has fired stays until the apiserver counts answers again. */
export function webhookFailing(facts: WebhookFacts): Condition[] {
  return (facts.observation.failingWebhooks ?? []).flatMap((failing): Condition[] => {
    const { servers, newFailures, allFailedAt } = failing;
    const about = servers.map(({ component }) => component).join();
    const open = facts.earlier.findings[findingKey('webhook-failing', about)];
    const isPending = open?.finding.state === 'pending';
    if (newFailures && (!isPending || newFailures.sustained))
      return [{ ...conditionOf(facts, failing, newFailures), about }];
    const awaitsCall = allFailedAt !== undefined && facts.now - allFailedAt < AWAIT_NEXT_CALL;
    if (!open || (isPending && !newFailures && !awaitsCall)) return [];
    return [{ ...keptOpen(open, about), symptomOf: causesOf(facts, servers) }];
  });
}

function conditionOf(facts: WebhookFacts, failing: FailingWebhook, calls: CallCounts): Omit<Condition, 'about'> {
  const { servers, webhooks, objects, failsOpen, dependsOn } = failing;
  const places = servers.map(({ place }) => place).join(' or ');
  const [namespace, ...otherNamespaces] = new Set(servers.map((server) => server.namespace));
  const owner = { area: 'webhooks', namespace: otherNamespaces.length === 0 ? namespace : undefined } as const;
  const component = servers.map((server) => server.component).join(', ');
  const faults = servers.flatMap((server) => certificateFaults(facts, server));
  const shared = `These servers' webhooks have one name, and the apiserver counts them together. One may be well.`;
  return {
    ...owner,
    rule: 'webhook-failing',
    subject: `calls to ${component}`,
    component,
    replicas: [],
    severity: failsOpen ? 'warning' : undefined,
    summary: `The apiserver's calls to ${someOf(webhooks)} at ${places} fail, so ${failsOpen ? 'requests pass unchecked' : 'requests are refused'}.`,
    evidence: [
      `Since the last reading of its metrics, an apiserver counted ${counted(calls.failed, 'failed call')} and ${calls.answered} answered.`,
      `The calls are made for ${someOf(objects)}.`,
      ...(servers.length > 1 ? [shared] : []),
      ...(faults.length > 0 ? faults.map(({ evidence }) => evidence) : ['The counts do not say why the calls fail.']),
    ],
    remedy: [...(faults[0]?.remedy ?? []), ...findingTheCause(servers)],
    fires: { after: windowOf(policyFor(facts.policy, owner), 'reload') },
    dependsOn,
    symptomOf: causesOf(facts, servers),
  };
}

function groupsOf({ certificates }: WebhookFacts, { component }: CalledServer): WebhookFacts['certificates'] {
  return certificates.filter(
    ({ observation }) => observation.area === 'webhooks' && observation.component === component,
  );
}

/** The findings about certificates that would explain it: of a leaf that is stored or served, or of a caBundle's last CA. */
function causesOf(facts: WebhookFacts, servers: readonly CalledServer[]): string[] {
  const causes = servers
    .flatMap((server) => groupsOf(facts, server))
    .flatMap(({ source, locations, observation: { trust } }) => {
      const leaves = [source?.leaf ?? [], ...locations.map(({ held }) => held)].flat();
      const cas = trustedCas(trust) ?? [];
      const expired = cas.filter(({ notAfter }) => notAfter < clusterNow(facts));
      return [...leaves.map(cause.refused), ...expired.map(cause.outdated)];
    });
  return distinct(causes);
}

/** What the cluster's objects show to be wrong with a server's certificate. */
function certificateFaults(facts: WebhookFacts, server: CalledServer): { evidence: string; remedy: Remedy }[] {
  const renewer = groupsOf(facts, server)[0]?.observation.renewer;
  const hasExpired = renewer?.kind === 'cert-manager' && renewer.notAfter && renewer.notAfter < clusterNow(facts);
  if (!hasExpired) return server.trustFault ? [server.trustFault] : [];
  const evidence = `cert-manager says that the certificate in ${renewer.secret} expired at ${formatInstant(renewer.notAfter ?? 0)}.`;
  return [{ evidence, remedy: renewer.remedy }];
}

function findingTheCause(servers: readonly CalledServer[]): Remedy {
  return [
    "Read the apiserver's own error, which has x509 in it if a certificate is the cause. Repeat a failed request with --dry-run=server, or look for one that a controller made:",
    command`kubectl get events -A --field-selector type=Warning | grep -i webhook`,
    ...servers.flatMap(({ inspect }) => inspect),
  ];
}
