import { randomUUID } from 'node:crypto';
import { TransactWriteItemsCommand, UpdateItemCommand } from '@aws-sdk/client-dynamodb';
import { sortable } from '../keys.ts';
import { migrateHistoryRow, withFormat } from '../migrations/migrate.ts';
import { stateFormatInTable } from '../migrations/table-format.ts';
import { isStoredWhole } from '../state-parts.ts';
import { stateText } from '../state-text.ts';
import { type Commit, ROW_FORMAT, type Store } from '../store.ts';
import { conditionHeld, retryTransient } from './failure.ts';
import { entryItem } from './fleet.ts';
import { type Item, keptAsHistory, keyOf, numeric, pack, splitRow } from './item.ts';
import { outboxItem } from './outbox.ts';
import {
  clusterPartition,
  type EncodedState,
  type PartInventory,
  readSnapshot,
  stateItems,
  unusedParts,
} from './state.ts';
import { readSummary, summaryWrite } from './state-summary.ts';
import { newToken, type Table } from './table.ts';

/** The head keeps a token of each of this many last commits, by which a writer knows its own. */
const TOKENS = 8;

// History and the entry sort before `head`, so that one query reads the head and the state and nothing else.
const historyKey = (at: number, version: number): string => `at#${sortable(at)}#${sortable(version)}`;
const tokenName = (version: number): string => `commit${version % TOKENS}`;

/** A cluster's partition: its head, its state and summary, its entry in the fleet, its history and its unsent notices. */
export function clusterPartitions(table: Table): Pick<Store, 'load' | 'loadSummary' | 'commit' | 'history'> {
  /** From the last load of each cluster that has parts, which saves its commit from reading them again. */
  const inventories = new Map<string, PartInventory>();

  async function inventoryBefore({ key, head }: Commit, state?: EncodedState): Promise<PartInventory | undefined> {
    let inventory = inventories.get(key);
    inventories.delete(key);
    const isCurrent = (): boolean => inventory?.version === head.version - 1;
    if (!isCurrent() && head.version > 1 && state && !isStoredWhole(state.text)) {
      inventory = (await readSnapshot(table, key))?.inventory;
    }
    return isCurrent() ? inventory : undefined;
  }

  return {
    async load(key, options) {
      const found = await readSnapshot(table, key, options);
      if (found?.inventory.present.length) inventories.set(key, found.inventory);
      else inventories.delete(key);
      return found?.snapshot;
    },

    loadSummary: (key) => readSummary(table, key),

    commit: (commit) =>
      table.write(async () => {
        const encoded = encodedState(commit, await table.stateFormat());
        return commitTo(table, commit, encoded, await inventoryBefore(commit, encoded));
      }),

    async *history(key, from, to) {
      if (from > to) return;
      for await (const item of table.items(clusterPartition(key), historyKey(from, 0), historyKey(to, Infinity))) {
        yield table.decoding(item, () => migrateHistoryRow(table.unpack(item)));
      }
    },
  };
}

function encodedState({ head, state }: Commit, markedFormat: number): EncodedState | undefined {
  if (!state) return undefined;
  const format = stateFormatInTable(markedFormat, { head, state });
  return { text: stateText(state, format), format };
}

/** Parts are written first, where no reader uses them. Then one request moves the head and all that refers to them. */
async function commitTo(
  table: Table,
  commit: Commit,
  encoded?: EncodedState,
  before?: PartInventory,
): Promise<'committed' | 'conflict'> {
  const { key, head } = commit;
  const { version } = head;
  const token = newToken();
  const { inUse: reusable = [], present = [] } = before ?? {};
  const state = encoded && stateItems(key, encoded, { version, token, reusable });
  const summary = commit.state && summaryWrite(key, commit.state, before?.summaryDigest);
  const rows = rowsOf(commit).map((item) => splitRow(item, token));
  const newParts = [...(state?.newParts ?? []), ...rows.flatMap(({ parts }) => parts)];

  await table.putParts(newParts);
  const items = [state?.root, summary?.item, ...rows.map(({ row }) => row)].filter((item) => item !== undefined);
  if (!(await moveHead(table, headUpdate(commit, token, summary?.digest), items))) {
    // The condition also fails when the SDK repeats a request whose reply was lost.
    const [current] = await table.all(clusterPartition(key), 'head', 'head');
    if (current?.[tokenName(version)]?.S !== token) {
      // Once the head has forgotten who made this version, the parts might be in use.
      const surelyLost = Number(current?.version?.N ?? 0) < version + TOKENS;
      if (surelyLost) await table.removeParts(newParts);
      return 'conflict';
    }
  }
  await table.removeParts(unusedParts(key, { version, inUse: state?.inUse ?? reusable, present }));
  return 'committed';
}

/** Whether the head's condition held. With at most five other items, a transaction is far below 100 items and 4 MB. */
async function moveHead(table: Table, change: ReturnType<typeof headUpdate>, items: Item[]): Promise<boolean> {
  const update = { TableName: table.name, ...change };
  const TransactItems = [{ Update: update }, ...items.map((Item) => ({ Put: { TableName: table.name, Item } }))];
  const send = (): Promise<unknown> =>
    items.length === 0
      ? table.client.send(new UpdateItemCommand(update))
      : table.client.send(new TransactWriteItemsCommand({ TransactItems, ClientRequestToken: randomUUID() }));
  return conditionHeld(retryTransient(send));
}

/** `summaryDigest` is given with a new state. */
function headUpdate({ key, head }: Commit, token: string, summaryDigest?: string) {
  const first = head.version === 1;
  const ofState = summaryDigest ? ', stateVersion = :version, summary = :summary' : '';
  return {
    Key: keyOf(clusterPartition(key), 'head'),
    UpdateExpression: `SET #version = :version, #format = :format, #body = :body, #token = :token${ofState}`,
    ConditionExpression: first ? 'attribute_not_exists(pk)' : '#version = :previous AND #format <= :format',
    ExpressionAttributeNames: {
      '#version': 'version',
      '#format': 'format',
      '#body': 'body',
      '#token': tokenName(head.version),
    },
    ExpressionAttributeValues: {
      ':version': numeric(head.version),
      ':format': numeric(ROW_FORMAT),
      ':body': { S: JSON.stringify(head) },
      ':token': { S: token },
      ...(summaryDigest && { ':summary': { S: `${head.version}:${summaryDigest}` } }),
      ...(!first && { ':previous': numeric(head.version - 1) }),
    },
  };
}

function rowsOf({ key, entry, history, outbox: row }: Commit): Item[] {
  return [
    history &&
      keptAsHistory(
        pack(clusterPartition(key), historyKey(history.at, history.version), withFormat(history)),
        history.at,
      ),
    entry && entryItem(key, entry),
    row && outboxItem(row),
  ].filter((item) => item !== undefined);
}
