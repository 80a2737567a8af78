import { type Condition, cause, type Facts } from '../../../judge/condition.ts';
import { clusterNow, toLocalTime } from '../../../judge/context.ts';
import { madeAt } from '../../../judge/issue-time.ts';
import { policyFor } from '../../../judge/overrides.ts';
import { windowOf } from '../../../judge/track/grace.ts';
import type { CertificateRef } from '../../../model/certificate.ts';
import { DEFAULT_GRACE } from '../../../model/cluster.ts';
import { hasOrigin } from '../../../model/entry.ts';
import { distinct, listed } from '../../../model/text.ts';
import { DAY, type Duration, formatInstant, type Instant, SECOND } from '../../../model/time.ts';

/** The apiserver reloads its certificate, and so shows when a node's files were renewed. An older process missed that. */
export function restartNeeded(facts: Facts): Condition[] {
  const apiservers = facts.certificates
    .filter(({ observation }) => hasOrigin(observation, 'node-files'))
    .flatMap(({ observation, locations }) => locations.map((location) => ({ ...location, of: observation })));
  return apiservers.flatMap(({ node, held: [renewed], changeStamp, probe, seen, of }): Condition[] => {
    if (node === undefined || !renewed) return [];
    const renewedAfter = earliestRenewal(facts, renewed, changeStamp);
    const behind = facts.replicas.filter(({ component, observation, startedAt, memory }) => {
      if (!component.readsAtStart || observation.node !== node || startedAt === undefined) return false;
      const margin = memory.restartedAt === undefined ? 0 : renewedAfter.reloadTime;
      // Start times are cut to the second.
      return startedAt + SECOND <= Math.max(renewed.notBefore, renewedAfter.at - margin);
    });
    const [first] = behind;
    if (!first) return [];
    const components = distinct(behind.map(({ component }) => component.name));
    return [
      {
        rule: 'restart-needed',
        area: 'control-plane',
        about: node,
        subject: node,
        component: (behind.find(({ component }) => component.name === components.at(-1)) ?? first).component.name,
        replicas: distinct(behind.map(({ observation }) => observation.name)),
        summary: `The certificates of node ${node} were renewed, and ${listed(components)} there did not restart to read them.`,
        remedy: components.flatMap((name) =>
          facts.advise('restart', {
            component: name,
            replicas: behind.filter(({ component }) => component.name === name).map(({ observation }) => observation),
          }),
        ),
        evidence: [
          `The apiserver on that node serves serial ${renewed.serial}, made after ${formatInstant(renewedAfter.at)}.`,
          ...behind.map(
            ({ observation, startedAt = 0 }) => `${observation.name} has run since ${formatInstant(startedAt)}.`,
          ),
        ],
        since: facts.first ? toLocalTime(facts, madeAt(facts, of, seen?.[0]?.[0] ?? renewed)) : undefined,
        fires: { after: windowOf(policyFor(facts.policy, { area: 'control-plane' }), 'rollout') },
        remembered: !seen,
        dependsOn: [probe, ...behind.map(({ observation }) => observation.probe)],
        symptomOf: components.map(cause.clientRejected),
      },
    ];
  });
}

/** kubeadm backdates `notBefore`, but by default a certificate ends exactly this long after it was made. */
const KUBEADM_LIFE = 365 * DAY;
const CLOCK_NOISE = 10 * SECOND;

/**
 * When the files were renewed at the earliest, by the cluster's clock. The last check that saw the old certificate
 * is less exact than the new one's dates: a slow apiserver serves the old one for up to `reloadTime` after the renewal,
 * and a process that was seen to restart in that time may have the new files.
 */
function earliestRenewal(
  facts: Facts,
  { notBefore, notAfter }: CertificateRef,
  oldLastSeen: Instant | undefined,
): { at: Instant; reloadTime: Duration } {
  if (oldLastSeen === undefined) return { at: notBefore, reloadTime: 0 };
  const reloadTime = Math.max(
    windowOf(policyFor(facts.policy, { area: 'control-plane' }), 'reload'),
    DEFAULT_GRACE.reload,
  );
  const byItsEnd = notAfter - KUBEADM_LIFE;
  const fitsWhatWasSeen =
    byItsEnd > notBefore && byItsEnd >= oldLastSeen - reloadTime && byItsEnd <= clusterNow(facts) + CLOCK_NOISE;
  return fitsWhatWasSeen ? { at: byItsEnd, reloadTime: 0 } : { at: Math.max(notBefore, oldLastSeen), reloadTime };
}
