import { chunk } from 'es-toolkit/array/chunk';
import { shuffle } from 'es-toolkit/array/shuffle';
import type { Finding } from '../model/finding.ts';
import { groupBy, grouped } from '../model/group.ts';
import type { ReceiverLog } from '../store/receiver-log.ts';
import { inParallel, STORE_REQUESTS } from './in-parallel.ts';
import type { Logs } from './logs.ts';
import type { ReadFindings, StoredFindings } from './stored-findings.ts';

/** A cluster's key and a finding's id. */
export interface AlertKey {
  cluster: string;
  finding: string;
}

/** An alert's cluster as its last check left it, and the finding that the alert stands for, if that is still open. */
export type AlertSource = Omit<StoredFindings, 'findings'> & { finding?: Finding };

/** The part of a receiver's logs in which its channel notes the alerts that it has to renew. */
export interface HeldAlerts<T extends AlertKey> {
  get(key: AlertKey): T | undefined;
  values(): T[];
  set(alert: T): void;
  delete(key: AlertKey): void;
  save(): Promise<void>;
  /** Leaves out the alerts of a cluster that cannot be read, and stops early when the drain's time is over. */
  withSources(alerts: T[], signal: AbortSignal): AsyncGenerator<[T, AlertSource | undefined]>;
}

export function heldAlerts(
  receiver: string,
  logs: Logs,
  readFindings: ReadFindings,
  onError: (error: unknown) => void,
): HeldAlerts<AlertKey> {
  const own = new Map(logs.ofReceiver(receiver).map((log) => [log.cluster.key, { log, held: { ...log.held } }]));
  const changed = new Set<string>();
  let saving = Promise.resolve();

  async function write(): Promise<void> {
    const due = [...changed].flatMap((key) => own.get(key) ?? []);
    changed.clear();
    await inParallel(due, ({ log, held }) =>
      logs.update(log.cluster, receiver, (one) => ({ ...one, held: { ...held } })),
    );
  }

  return {
    get: ({ cluster, finding }) => own.get(cluster)?.held[finding] as AlertKey | undefined,
    values: () => [...own.values()].flatMap(({ held }) => Object.values(held) as AlertKey[]),
    set(alert) {
      Object.assign(own.get(alert.cluster)?.held ?? {}, { [alert.finding]: alert });
      changed.add(alert.cluster);
    },
    delete({ cluster, finding }) {
      delete own.get(cluster)?.held[finding];
      changed.add(cluster);
    },
    save() {
      saving = saving.then(write);
      return saving;
    },
    async *withSources(alerts, signal) {
      // The order varies, so that no cluster is always last.
      const clusters = grouped(alerts, ({ cluster }) => cluster);
      for (const part of shuffle(chunk(clusters, STORE_REQUESTS))) {
        if (signal.aborted) return;
        const results = await Promise.allSettled(part.map(([{ cluster }]) => readFindings(cluster)));
        for (const [index, ofCluster] of part.entries()) {
          const result = results[index];
          if (result?.status !== 'fulfilled') {
            onError(result?.reason);
            continue;
          }
          const stored = result.value;
          const findingOf = findingFinder(stored?.findings ?? [], own.get(ofCluster[0].cluster)?.log.told ?? {});
          for (const alert of ofCluster) yield [alert, stored && { ...stored, finding: findingOf(alert.finding) }];
        }
      }
    },
  };
}

/** A finding that others replaced keeps its alert, with its own identity and the details of one of them. */
function findingFinder(findings: Finding[], told: ReceiverLog['told']): (id: string) => Finding | undefined {
  const byId = new Map(findings.map((finding) => [finding.id, finding]));
  const pairs = findings.flatMap(({ id, replaces = [] }) => replaces.map((replaced) => ({ id, replaced })));
  const replacements = groupBy(pairs, ({ replaced }) => replaced);
  function successorsOf(id: string): Finding[] {
    const known = told[id];
    const ids = known?.how === 'replaced' ? known.by : (replacements.get(id) ?? []).map((pair) => pair.id);
    return ids.flatMap((successor) => byId.get(successor) ?? successorsOf(successor));
  }
  return (id) => {
    const known = told[id];
    if (byId.has(id) || !known) return byId.get(id);
    const successors = successorsOf(id);
    const successor = successors.find(({ silencedBy }) => !silencedBy) ?? successors[0];
    const { group, rule, severity, component, certificate, area, namespace, since } = known.finding;
    return successor && { ...successor, id, group, rule, severity, component, certificate, area, namespace, since };
  };
}
