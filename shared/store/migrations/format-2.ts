import { addCertificateIds, makeEntries, trackTrustAsChains } from './format-2/entries.ts';
import { addGroups } from './format-2/groups.ts';
import { fillMissingEventFields, fillMissingFields } from './format-2/missing-fields.ts';
import { markWorkloadsSeen, renameObserverFields } from './format-2/observer.ts';
import { moveFileToOwner, removeFileFromOrigin } from './format-2/owners.ts';
import { addProofs } from './format-2/proofs.ts';
import { splitRemedies } from './format-2/remedies.ts';

/**
 * Changes parsed JSON in place. A step has a file in `format-2/`, which declares the type of its argument: only the
 * fields that it touches, as they were stored. It imports no live type and no live code, since those move on.
 * It runs at each load until the next commit, so it reads no clock and draws no random number.
 */
type Step = (stored: never) => void;

/** From a state of format 2 to one of format 3, in this order. A retired cluster has no `memory` and no `observer`. */
export const STATE_STEPS: Step[] = [
  fillMissingFields,
  removeFileFromOrigin,
  renameObserverFields,
  markWorkloadsSeen,
  splitRemedies,
  addGroups,
  makeEntries,
  addCertificateIds,
  trackTrustAsChains,
  addProofs,
];

/** The same for a history row of format 1 or 2. */
export const HISTORY_STEPS: Step[] = [fillMissingEventFields];

/** The same for an entry of the fleet. */
export const ENTRY_STEPS: Step[] = [moveFileToOwner];
