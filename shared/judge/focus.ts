import type { Focus } from '../model/focus.ts';
import type { Head } from '../model/head.ts';
import type { ClusterState } from '../model/state.ts';

/** What the judge will want to know from the next observation. Nothing before a first check, which sees everything. */
export function focusOf({ head, state: { memory } }: { head: Head; state: ClusterState }): Focus | undefined {
  return (
    memory && {
      previousCheckAt: head.checkedAt,
      probes: new Set(Object.values(memory.findings).flatMap(({ dependsOn }) => dependsOn)),
      clientCertificateInDoubt: memory.clients.superseded.length > 0,
    }
  );
}
