import type { ClusterState } from '../model/state.ts';
import { resolveLeafReferences, withLeafReferences } from './leaf-references.ts';
import { migrateState } from './migrations/migrate.ts';
import { FORMAT_VERSION, type LoadOptions } from './store.ts';

/**
 * The JSON of a state. It has one line break, before the memories that only a check needs. So a reader of the result
 * need not parse those.
 */
export function stateText(state: ClusterState, format = FORMAT_VERSION): string {
  if (format < FORMAT_VERSION) return JSON.stringify({ format, ...state });
  const { memory, observer, ...result } = withLeafReferences(state);
  const resultText = JSON.stringify({ format, ...result });
  if (!memory && !observer) return resultText;
  return `${resultText.slice(0, -1)}\n,${JSON.stringify({ memory, observer }).slice(1)}`;
}

/** The state in the present format, and the format that the text has. */
export function parseState(text: string, { resultOnly }: LoadOptions = {}): { state: ClusterState; format: number } {
  const lineBreak = resultOnly ? text.indexOf('\n,') : -1;
  const { format = 1, ...stored } = JSON.parse(lineBreak < 0 ? text : `${text.slice(0, lineBreak)}}`);
  return { format, state: format === FORMAT_VERSION ? resolveLeafReferences(stored) : migrateState(stored, format) };
}
