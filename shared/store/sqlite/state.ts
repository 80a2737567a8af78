import type { ClusterState } from '../../model/state.ts';
import { joinState, splitState } from '../state-parts.ts';
import { parseSummary, type SummarySnapshot, summaryOf, summarySnapshotOf } from '../state-summary.ts';
import { parseState, stateText } from '../state-text.ts';
import { type ClusterSnapshot, FORMAT_VERSION, type LoadOptions } from '../store.ts';
import type { Database } from './file.ts';

/** One statement, so that all its rows are of one commit. A part's name is a hash, and so is neither of these words. */
const SNAPSHOT = `
  SELECT 'head' AS name, body FROM heads WHERE id = ?1
  UNION ALL SELECT 'state', body FROM states WHERE id = ?1
  UNION ALL SELECT name, body FROM state_parts WHERE id = ?1`;

export function readSnapshot(db: Database, id: string, options?: LoadOptions): ClusterSnapshot | undefined {
  const bodies = new Map(db.rows<{ name: string; body: string }>(SNAPSHOT, id).map(({ name, body }) => [name, body]));
  const [head, root] = [bodies.get('head'), bodies.get('state')];
  if (head === undefined || root === undefined) return undefined;
  const joined = joinState(root, (name) => bodies.get(name));
  if (!joined) throw Object.assign(new Error('a part of a state is missing'), { code: 'SQLITE_CORRUPT' });
  const { state, format } = parseState(joined.text, options);
  return { head: JSON.parse(head), ...(format < FORMAT_VERSION && { migrated: true }), state };
}

const SUMMARY =
  'SELECT heads.body AS head, state_summaries.body FROM heads JOIN state_summaries USING (id) WHERE id = ?';

export function readSummary(db: Database, id: string): SummarySnapshot | undefined {
  const [row] = db.rows<{ head: string; body: string }>(SUMMARY, id);
  const summary = row && parseSummary(() => row.body);
  return summary ? { ...summary, head: JSON.parse(row.head) } : summarySnapshotOf(readSnapshot(db, id));
}

/** Runs inside the commit's transaction. Writes the parts that are new, and deletes those no longer used. */
export function writeState(db: Database, id: string, state: ClusterState): void {
  const { root, parts } = splitState(stateText(state));
  db.run('REPLACE INTO states VALUES (?, ?)', id, root);
  db.run('REPLACE INTO state_summaries VALUES (?, ?)', id, JSON.stringify(summaryOf(state)));
  for (const { name } of db.rows<{ name: string }>('SELECT name FROM state_parts WHERE id = ?', id)) {
    if (parts.has(name)) parts.delete(name);
    else db.run('DELETE FROM state_parts WHERE id = ? AND name = ?', id, name);
  }
  for (const [name, text] of parts) db.run('INSERT INTO state_parts VALUES (?, ?, ?)', id, name, text);
}
