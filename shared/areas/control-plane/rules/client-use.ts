import { clusterNow, START_TIME_NOISE } from '../../../judge/context.ts';
import type { TrackedReplica } from '../../../judge/replicas/restarts.ts';
import { APISERVER } from '../../../model/cluster.ts';
import { DAY, type Instant, MINUTE, SECOND } from '../../../model/time.ts';
import type { ClientMemory, ControlPlaneFacts, SupersededClientCertificate } from '../facts.ts';

/**
 * Whether a replaced client certificate is still in use. No socket shows that, but the apiservers count
 * requests by the time left on the caller's certificate. A quiet bucket proves that it is out of use. A
 * busy one proves little, since kubelets and people have certificates too, so it counts only when
 *
 * - it turned busy in the very check in which the old certificate entered it (`likely`), or
 * - it holds certificates with less than a day left, where healthy clients rarely are (`possible`).
 */
export function trackClients(context: ControlPlaneFacts): ClientMemory {
  const { coverage, certificates, replicas } = context;
  const clients = certificates.filter(({ observation }) => observation.usage === 'client');
  const apiservers = replicas.filter(
    ({ component, observation }) => component.name === APISERVER && observation.container,
  );
  const reading = readHistograms(context, apiservers);
  const healthy = [...clients.map(({ current }) => current), context.observation.credential].flatMap(
    (each) => each?.notAfter ?? [],
  );

  const fresh = clients.flatMap(({ observation, rotated }): SupersededClientCertificate[] => {
    if (!rotated) return [];
    const { from: old, when, grace } = rotated;
    return [{ certificate: observation.id, old, since: when.latest, grace, quietFor: 0 }];
  });
  const stillUsed = [...rememberedClients(context), ...fresh].flatMap((replaced): SupersededClientCertificate[] => {
    const tracked = clients.find(({ observation }) => observation.id === replaced.certificate);
    if (!tracked?.current) {
      const known = Object.values(context.earlier.certificates).flatMap(
        ({ servers }) => servers[replaced.certificate] ?? [],
      )[0];
      return tracked?.basis === 'unknown' || known?.dependsOn.some(coverage.isUnknown) ? [replaced] : [];
    }
    const longExpired = clusterNow(context) > replaced.old.notAfter + FOLLOW_PAST_EXPIRY && !replaced.certainty;
    if (tracked.current.sha256 === replaced.old.sha256 || longExpired) return [];
    if (tracked.stale.some(({ held }) => held.sha256 === replaced.old.sha256))
      return [{ ...replaced, deadline: undefined }];
    const deadline = replaced.deadline ?? (fresh.includes(replaced) ? replaced.since : context.now) + replaced.grace;
    const own = replicas.filter(({ component }) => component.name === tracked.observation.component);
    const restarted = own.length > 0 && own.every(({ memory }) => (memory.restartedAt ?? 0) > replaced.since);
    const judged = reading?.rises
      ? compareWithHistogram(context, { ...replaced, deadline }, { ...reading, rises: reading.rises }, healthy)
      : { ...replaced, deadline };
    return judged.quietFor >= (restarted ? 1 : LONGEST_SILENCE) ? [] : [judged];
  });

  const kept = [
    ...stillUsed.filter((each) => each.certainty),
    ...stillUsed.filter((each) => !each.certainty).slice(-MOST_FOLLOWED),
  ];
  const wanted = reading && kept.some((replaced) => histogramCanTell(context, replaced, reading.bounds, healthy));
  return { superseded: kept.slice(0, 2 * MOST_FOLLOWED), histograms: wanted ? reading.histograms : undefined };
}

/** A time that is too far ahead comes from a check whose clock was wrong. */
function rememberedClients({ earlier, now }: ControlPlaneFacts): SupersededClientCertificate[] {
  return (earlier.clients?.superseded ?? []).map((known) => ({
    ...known,
    since: Math.min(known.since, now),
    deadline: known.deadline && Math.min(known.deadline, now + known.grace),
  }));
}

/** Every replica, standing by or leading, calls the apiserver more often than this to keep its lease. */
const LONGEST_SILENCE = MINUTE;
/** Reading takes a moment, and the clocks are known to a few seconds. */
const SLACK = 5 * SECOND;
const FOLLOW_PAST_EXPIRY = 30 * MINUTE;
const MOST_FOLLOWED = 4;

interface HistogramReading {
  bounds: number[];
  histograms: NonNullable<ClientMemory['histograms']>;
  /** Requests in each bucket since the check before, over all apiservers. Absent unless all were read both times. */
  rises?: number[];
}

function readHistograms(
  context: ControlPlaneFacts,
  apiservers: readonly TrackedReplica[],
): HistogramReading | undefined {
  const bounds = apiservers[0]?.observation.metrics?.value?.clientExpiry?.map(({ le }) => le);
  if (!bounds) return undefined;
  const histograms: HistogramReading['histograms'] = {};
  let rises: number[] | undefined = bounds.map(() => 0);
  for (const { observation } of apiservers) {
    const metrics = observation.metrics?.value;
    if (metrics?.clientExpiry?.length !== bounds.length) return undefined;
    const counts = metrics.clientExpiry.map(({ count }, index, all) => count - (all[index - 1]?.count ?? 0));
    histograms[observation.key] = { processStart: metrics.startedAt, counts };
    const before = context.earlier.clients?.histograms?.[observation.key];
    const restarted = Math.abs((metrics.startedAt ?? 0) - (before?.processStart ?? 0)) > START_TIME_NOISE;
    const since = (count: number, index: number): number => count - (restarted ? 0 : (before?.counts[index] ?? 0));
    rises = before && rises?.map((sum, index) => sum + since(counts[index] ?? 0, index));
  }
  return { bounds, histograms, rises };
}

/** The bucket of a certificate at a time by the cluster's clock. It is `bounds.length` beyond the last. */
function bucketOf(bounds: readonly number[], notAfter: Instant, at: Instant): number {
  const index = bounds.findIndex((le) => (notAfter - at) / SECOND <= le);
  return index < 0 ? bounds.length : index;
}

function compareWithHistogram(
  context: ControlPlaneFacts,
  replaced: SupersededClientCertificate & { deadline: Instant },
  { bounds, rises }: Required<HistogramReading>,
  healthy: readonly Instant[],
): SupersededClientCertificate {
  const previous = context.previousCheckAt ?? context.now;
  const [from, to] = [previous + context.earlier.clockOffset - SLACK, clusterNow(context) + SLACK];
  const elapsed = Math.max(0, Math.min(context.now - previous, to - from - 2 * SLACK));
  const passes = (notAfter: Instant, bucket: number): boolean =>
    bucket >= bucketOf(bounds, notAfter, to) && bucket <= bucketOf(bounds, notAfter, from);
  const began = bucketOf(bounds, replaced.old.notAfter, from);
  if (began === bounds.length) return replaced;

  const busy = bounds.flatMap((le, bucket) =>
    passes(replaced.old.notAfter, bucket) && rises[bucket] ? [{ le, bucket }] : [],
  );
  const ahead = bounds[began - 1];
  const next = ahead === undefined ? undefined : { le: ahead, busy: Boolean(rises[began - 1]) };
  if (busy.length === 0) return { ...replaced, next, quietFor: replaced.quietFor + elapsed };

  let { certainty, crowded } = replaced;
  for (const { le, bucket } of busy) {
    if (previous < replaced.deadline || healthy.some((notAfter) => passes(notAfter, bucket))) continue;
    const entered = replaced.next?.le === le ? replaced.next : undefined;
    if (entered && !entered.busy) certainty = 'likely';
    else if (!entered && le !== crowded && le > 0 && le * SECOND <= DAY) certainty ??= 'possible';
    else crowded = Math.min(le, crowded ?? le);
  }
  return { ...replaced, next, quietFor: 0, certainty, crowded };
}

/** For days on end an old certificate shares its bucket with others, and then there is no use in keeping counts. */
function histogramCanTell(
  context: ControlPlaneFacts,
  replaced: SupersededClientCertificate,
  bounds: readonly number[],
  healthy: readonly Instant[],
): boolean {
  if (replaced.deadline === undefined) return false;
  const now = clusterNow(context);
  const bucket = bucketOf(bounds, replaced.old.notAfter, now);
  const soon = now + Math.max(4 * context.policy.interval, 20 * MINUTE);
  if (replaced.certainty || bucketOf(bounds, replaced.old.notAfter, soon) !== bucket) return true;
  const shared = healthy.some((notAfter) => bucketOf(bounds, notAfter, now) === bucket);
  return bucket < bounds.length && !shared && bounds[bucket] !== replaced.crowded;
}
