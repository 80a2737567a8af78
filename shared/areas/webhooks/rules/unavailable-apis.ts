import { type Condition, cause, findingKey, keptOpen } from '../../../judge/condition.ts';
import { toLocalTime } from '../../../judge/context.ts';
import { policyFor } from '../../../judge/overrides.ts';
import { windowOf } from '../../../judge/track/grace.ts';
import { APISERVER } from '../../../model/cluster.ts';
import { groupBy } from '../../../model/group.ts';
import type { RuleId } from '../../../model/rules.ts';
import { distinct, someOf } from '../../../model/text.ts';
import type { Duration } from '../../../model/time.ts';
import type { UnavailableApi, WebhookFacts } from '../facts.ts';

const FRONT_PROXY_CLIENT = 'front-proxy-client';

function named(apis: readonly UnavailableApi[]): string {
  return someOf(apis.map(({ name }) => name));
}

function graceOf({ policy }: WebhookFacts, namespace: string, certificate: string): Duration {
  return windowOf(policyFor(policy, { area: 'webhooks', namespace, certificate }), 'reload');
}

/** An API that is now down for a reason which comes before its certificates shows no repair, so its finding stays. */
function whileDown(facts: WebhookFacts, rule: RuleId, about: string, down: readonly UnavailableApi[]): Condition[] {
  const open = facts.earlier.findings[findingKey(rule, about)];
  if (open?.finding.state !== 'firing' || !down.some(({ probe }) => open.dependsOn.includes(probe))) return [];
  return [keptOpen(open, about)];
}

/** The apiserver has one client certificate for all aggregated APIs, so the findings of their owners are one group. */
export function frontProxyRejected(facts: WebhookFacts): Condition[] {
  const byOwner = groupBy(facts.observation.unavailableApis ?? [], ({ namespace }) => namespace);
  return [...byOwner].flatMap(([namespace, down]): Condition[] => {
    const about = `${FRONT_PROXY_CLIENT}|${namespace}`;
    const apis = down.filter((api) => api.cause === 'client-refused');
    const [first] = apis;
    if (!first) return whileDown(facts, 'client-rejected', about, down);
    const since =
      facts.earlier.findings[findingKey('client-rejected', about)]?.finding.since ??
      Math.min(...apis.map((api) => (api.since === undefined ? facts.now : toLocalTime(facts, api.since))));
    const [refuse, are] = apis.length === 1 ? ['refuses', 'is'] : ['refuse', 'are'];
    return [
      {
        rule: 'client-rejected',
        about,
        groupBy: [FRONT_PROXY_CLIENT],
        subject: FRONT_PROXY_CLIENT,
        area: 'webhooks',
        namespace,
        component: APISERVER,
        certificate: FRONT_PROXY_CLIENT,
        replicas: [],
        summary: `${named(apis)} ${refuse} the apiserver's front-proxy client certificate and ${are} unavailable: it has expired, or its CA is not trusted there.`,
        remedy: first.remedy,
        evidence: [`The apiserver says: ${first.message}`],
        since,
        fires: { at: since + graceOf(facts, namespace, FRONT_PROXY_CLIENT) },
        dependsOn: distinct(apis.flatMap(({ dependsOn }) => dependsOn)),
      },
    ];
  });
}

/** This needs no route to the pods. Where there is one, the finding about what they serve absorbs it. */
export function aggregatedApiRefused(facts: WebhookFacts): Condition[] {
  return [
    ...refusedByApiserver(facts, 'server-expired', 'certificate-expired'),
    ...refusedByApiserver(facts, 'server-untrusted', 'certificate-untrusted'),
  ];
}

function refusedByApiserver(facts: WebhookFacts, why: UnavailableApi['cause'], rule: RuleId): Condition[] {
  const byCertificate = groupBy(facts.observation.unavailableApis ?? [], ({ certificate }) => certificate);
  return [...byCertificate].flatMap(([certificate, down]) => {
    const about = `apiservice/${certificate}`;
    const sharing = down.filter((api) => api.cause === why);
    const [first] = sharing;
    const unreached = down.filter((api) => api.cause === 'other');
    if (!first) return whileDown(facts, rule, about, unreached);
    const { namespace, component } = first;
    const held = facts.certificates
      .filter(({ observation }) => observation.component === component)
      .flatMap(({ locations }) => locations.flatMap((location) => location.held));
    return {
      rule,
      about,
      subject: `APIService behind ${certificate}`,
      area: 'webhooks',
      namespace,
      component,
      certificate,
      replicas: [],
      summary: `The apiserver refuses the certificate of ${component}, so ${named(sharing)} ${sharing.length === 1 ? 'is' : 'are'} unavailable.`,
      remedy: first.remedy,
      evidence: [`The apiserver says: ${first.message}`],
      since: facts.first && first.since !== undefined ? toLocalTime(facts, first.since) : undefined,
      // The status outlasts a repair by up to half a minute, so one sight of it is not enough.
      fires: { after: graceOf(facts, namespace, certificate) },
      dependsOn: first.dependsOn,
      symptomOf: distinct(held.map(cause.refused)),
    };
  });
}
