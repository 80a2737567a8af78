import type { Head } from '../../model/head.ts';
import type { ClusterState } from '../../model/state.ts';

/**
 * A state of format 3 is the plain JSON of a `ClusterState`, so it needs no conversion. A stack and its pods are upgraded
 * one after the other, so a table still takes that format where the other side may not know a later one.
 */
export function stateFormatInTable(markedFormat: number, { head, state }: { head: Head; state: ClusterState }): number {
  const isRetired = state.memory === undefined;
  const isWrittenInPlaceOfPod = state.identity.checkedBy === 'pod' && (head.unreported !== undefined || isRetired);
  return isWrittenInPlaceOfPod ? 3 : markedFormat;
}
