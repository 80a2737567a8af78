import { distinct, someOf } from '../model/text.ts';
import type { Instant } from '../model/time.ts';
import { countCoverage, totalCoverage } from './coverage.ts';
import { renderCsv } from './formats/csv.ts';
import { renderCycloneDx } from './formats/cyclonedx.ts';
import { renderJson } from './formats/json.ts';
import { type InventoryItem, renewerText, type ShortInventory } from './inventory.ts';
import { rowsOf, type Selection } from './inventory-selection.ts';
import { datesOf, inventoryTable, nameOf } from './inventory-table.ts';
import { grid, headings, type Screen } from './terminal/screen.ts';

export const heldByText = ({ servedBy, storedIn }: Pick<InventoryItem, 'servedBy' | 'storedIn'>): string =>
  servedBy.length ? `served by ${someOf(servedBy, 3)}` : `stored in ${someOf(storedIn, 3) || 'a Secret'}`;

/** The first few to expire, a line each, for the report. */
export function inventoryLines({ leaves, more }: ShortInventory, now: Instant, screen: Screen): string[] {
  if (!leaves.length) return [];
  const rows = leaves.map((leaf) => [...datesOf(leaf, now), `${nameOf(leaf)}, ${heldByText(leaf)}`]);
  const rest = more > 0 ? [`  and ${more} more: rotawatch inventory lists them all`] : [];
  return [...grid([headings('EXPIRES', '', 'CERTIFICATE'), ...rows], screen, '  '), ...rest];
}

function json({ clusters, filter, fleetGaps }: Selection): string {
  return renderJson({
    filter,
    notSeen: fleetGaps,
    clusters: clusters.map(({ cluster, items, notSeen }) => {
      const { name, title, checkedAt, old, scope, areasOff, areasDenied, narrowedBy, unknown, notCovered } = cluster;
      const limits = { scope, areasOff, areasDenied, narrowedBy, unknown, notCovered, notSeen };
      return { name, title, checkedAt, old, ...limits, coverage: countCoverage(cluster), certificates: items };
    }),
    coverage: totalCoverage(clusters.map(({ cluster }) => countCoverage(cluster))),
  });
}

const CSV_COLUMNS = [
  'cluster',
  'not_after',
  'name',
  'area',
  'namespace',
  'component',
  'subject',
  'issuer',
  'names',
  'key_type',
  'served_by',
  'stored_in',
  'stale',
  'serial',
  'sha256',
  'not_before',
  'last_seen_at',
  'proof',
  'owner',
  'renewer',
  'usages',
  'signature_algorithm',
  'key_sha256',
  'negotiated_protocol',
  'negotiated_cipher',
  'negotiated_key_exchange',
] as const;

function csv(selection: Selection): string {
  const rows = rowsOf(selection).map((row) => ({
    ...row,
    not_after: row.notAfter,
    not_before: row.notBefore,
    last_seen_at: row.lastSeenAt,
    key_type: row.keyType,
    names: row.names.join(' '),
    served_by: row.servedBy.join(' '),
    stored_in: row.storedIn.join(' '),
    renewer: row.renewer && renewerText(row.renewer),
    usages: row.usages?.join(' '),
    signature_algorithm: row.signatureAlgorithm,
    key_sha256: row.keySha256,
    negotiated_protocol: distinct(row.negotiated.map(({ protocol }) => protocol)).join(' '),
    negotiated_cipher: distinct(row.negotiated.map(({ cipher }) => cipher)).join(' '),
    negotiated_key_exchange: distinct(row.negotiated.map(({ keyExchange }) => keyExchange)).join(' '),
  }));
  return renderCsv(CSV_COLUMNS, rows);
}

export const INVENTORY_FORMATS = { table: inventoryTable, json, csv, cyclonedx: renderCycloneDx } satisfies Record<
  string,
  (selection: Selection, now: Instant, screen: Screen) => string
>;
