import { sourceNoun } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import type { CertificateFacts, CertificateResult, FindingResult, ReplicaResult } from '../../model/result.ts';
import { counted } from '../../model/text.ts';
import { formatDuration, type Instant } from '../../model/time.ts';
import { isOptionalArea } from '../areas.ts';
import { isAboutRotation } from '../audit/audit.ts';
import type { CurrentStatus } from '../current-status.ts';
import { blocks, type Cell, fittedGrid, headings, painted, type Screen } from './screen.ts';
import { serialNamer, withoutSharedWords } from './shorten.ts';

const SERIAL_WIDTH = 19;

/** Without --verbose: how many certificates are shown in full, how many rows each has, and the rows of any other table. */
const MOST = { inFull: 12, holders: 12, rows: 50 };

/** Where a command that has no --verbose of its own points for more. */
export const STATUS_VERBOSE = 'rotawatch status --verbose';

export const moreLine = (count: number, what: string, indent = '  ', moreIn = '--verbose'): string[] =>
  count > 0 ? [`${indent}and ${counted(count, `more ${what}`)} (see ${moreIn})`] : [];

export function graceOf({ state, deadline }: FindingResult, now: Instant): string {
  const left = Date.parse(deadline) - now;
  if (state === 'firing') return `${formatDuration(Math.floor(-left / 1000) * 1000)} overdue`;
  return left > 0 ? `${formatDuration(Math.ceil(left / 1000) * 1000)} left` : 'due now';
}

export function expiry({ notAfter }: Pick<CertificateFacts, 'notAfter'>, now: Instant): Cell {
  const left = Date.parse(notAfter) - now;
  if (left < 0) return { text: 'EXPIRED', tone: 'bad' };
  return { text: `in ${formatDuration(left).replace(/^(\d{2,}d).*/, '$1')}`, tone: undefined };
}

/** A line for the source and for each holder. */
function inFull(
  certificate: CertificateResult,
  finding: FindingResult | undefined,
  now: Instant,
  screen: Screen,
  most: number,
): string[] {
  const { expected, source } = certificate;
  const all = [
    ...certificate.copies.map((copy) => ({ ...copy, kind: 'copy', holder: copy.location, unseen: false })),
    ...certificate.served.map((served) => ({
      ...served,
      kind: served.sampled ? 'sample' : 'replica',
      holder: served.replica,
      unseen: false,
    })),
    ...(finding?.seen ?? []).filter(({ unseen }) => unseen).map((holding) => ({ ...holding, kind: 'unseen' })),
  ];
  const holders = all.length > most ? all.toSorted((a, b) => Number(b.stale) - Number(a.stale)).slice(0, most) : all;
  const serial = serialNamer(expected ? [expected, ...holders] : holders, SERIAL_WIDTH);
  const serialWidth = Math.max(0, ...[...(expected ? [expected] : []), ...holders].map((one) => serial(one).length));
  const nameWidth = screen.width - 25 - serialWidth;
  const replicaName = withoutSharedWords(
    all.filter(({ kind }) => kind !== 'copy').map(({ holder }) => holder),
    nameWidth,
  );
  const tone = finding?.state === 'firing' ? 'bad' : 'wait';
  const rows = holders.map((holder): Cell[] => [
    holder.kind,
    holder.kind === 'copy' ? holder.holder : replicaName(holder.holder),
    { text: serial(holder), tone: holder.stale ? tone : undefined },
    holder.stale ? { text: 'STALE', tone } : { text: holder.unseen ? 'was ok' : 'current', tone: 'good' },
  ]);
  if (expected) rows.unshift([sourceNoun(certificate.arrival), source ?? '', serial(expected), 'expected']);
  const title = `${certificate.name} (${certificate.component}), ${certificate.proof}${finding ? `, grace: ${graceOf(finding, now)}` : ''}`;
  return [
    ...painted(screen, finding ? tone : 'strong', '  ', title),
    ...fittedGrid(rows, 1, screen, '    '),
    ...(all.length > most
      ? [
          `    and ${all.length - most} more; ${all.filter(({ stale }) => stale).length} of ${all.length} are stale (see --verbose)`,
        ]
      : []),
  ];
}

function heldBy({ served, copies, arrival }: CertificateResult): string {
  const replicas = served.filter(({ sampled }) => !sampled).length;
  if (replicas) return counted(replicas, 'replica');
  if (served.length) return 'balancer';
  return copies.length ? 'copy' : sourceNoun(arrival);
}

/** A line for each certificate that all its holders agree on. */
function inBrief(certificates: CertificateResult[], now: Instant, screen: Screen): string[] {
  if (!certificates.length) return [];
  const current = ({ expected, served, copies }: CertificateResult) => expected ?? served[0] ?? copies[0];
  const serial = serialNamer(
    certificates.flatMap((certificate) => current(certificate) ?? []),
    SERIAL_WIDTH,
  );
  const rows = certificates.map((certificate): Cell[] => {
    const facts = current(certificate);
    const proof: Cell = { text: certificate.proof, tone: certificate.proof === 'unseen' ? 'unsure' : undefined };
    if (!facts) return [certificate.name, '-', '-', proof, ''];
    return [certificate.name, serial(facts), heldBy(certificate), proof, expiry(facts, now)];
  });
  return fittedGrid([headings('CERTIFICATE', 'SERIAL', 'HELD BY', 'PROOF', 'EXPIRES'), ...rows], 0, screen, '  ');
}

function replicaLines(replicas: ReplicaResult[], screen: Screen): string[] {
  if (!replicas.length) return [];
  const rows = [...groupBy(replicas, ({ component }) => component)].flatMap(([component, group]) => {
    const own = group.map((replica): Cell[] => {
      const notes = [replica.ready === false && 'NOT READY', replica.leader && 'leader'];
      return [
        replica.name,
        String(replica.restarts),
        replica.metrics ? 'read' : '-',
        { text: notes.filter(Boolean).join(', '), tone: replica.ready === false ? 'bad' : undefined },
      ];
    });
    // Pods of two namespaces can have one name.
    return isOptionalArea(group[0]) ? [headings(`of ${component}:`), ...own] : own;
  });
  return fittedGrid([headings('REPLICA', 'RESTARTS', 'METRICS', ''), ...rows], 0, screen, '  ');
}

/** Which holder has which serial. */
interface CertificateLines {
  /** The table to show above a finding, if the finding is the first about that certificate's rotation. */
  above(finding: FindingResult): string[];
  /** The other certificates on which holders differ, or with `all` every other one. */
  others: string[];
  rest: string[];
}

/** `shown` has the findings that are shown, worst first. */
export function certificateLines(
  cluster: CurrentStatus,
  shown: readonly FindingResult[],
  { now, screen, detail }: { now: Instant; screen: Screen; detail: 'differences' | 'brief' | 'all' },
): CertificateLines {
  const verbose = detail === 'all';
  const most = verbose ? { inFull: Infinity, holders: Infinity, rows: Infinity } : MOST;
  const findings = groupBy(cluster.findings.filter(isAboutRotation), ({ certificate }) => certificate);
  const isTroubled = (certificate: CertificateResult): boolean =>
    [...certificate.copies, ...certificate.served].some(({ stale }) => stale) || findings.has(certificate.name);
  const differs = ({ copies, served }: CertificateResult): boolean =>
    new Set([...copies, ...served].map(({ sha256 }) => sha256)).size > 1;
  // An optional area has one line, so only its trouble is listed here.
  const groups = groupBy(cluster.certificates, (certificate) => {
    if (isTroubled(certificate)) return 'troubled';
    if (verbose) return 'full';
    if (isOptionalArea(certificate)) return 'unlisted';
    return differs(certificate) ? 'full' : 'brief';
  });
  const table = (one: CertificateResult): string[] =>
    inFull(one, findings.get(one.name)?.[0], now, screen, most.holders);
  const troubled = groups.get('troubled') ?? [];
  const named = groupBy(troubled, ({ name }) => name);
  const withFinding = [...groupBy(shown.filter(isAboutRotation), ({ certificate }) => certificate ?? '')]
    .slice(0, most.inFull)
    .map(([name, [first]]) => [first, named.get(name) ?? []] as const);
  const ofFinding = new Map(withFinding);
  const placed = new Set([...ofFinding.values()].flat());
  const unplaced = [...troubled.filter((one) => !placed.has(one)), ...(groups.get('full') ?? [])];
  const room = Math.max(0, most.inFull - placed.size);
  const above = (finding: FindingResult): string[] => blocks(...(ofFinding.get(finding) ?? []).map(table));
  const others = blocks(...unplaced.slice(0, room).map(table), moreLine(unplaced.length - room, 'certificate'));
  if (detail === 'differences') return { above, others, rest: [] };

  const brief = groups.get('brief') ?? [];
  const unlisted = new Set(cluster.certificates.filter(isOptionalArea).map(({ component }) => component));
  const replicas = cluster.replicas.filter(
    (each) => verbose || !(isOptionalArea(each) || unlisted.has(each.component)),
  );
  const rest = blocks(
    [...inBrief(brief.slice(0, most.rows), now, screen), ...moreLine(brief.length - most.rows, 'certificate')],
    [...replicaLines(replicas.slice(0, most.rows), screen), ...moreLine(replicas.length - most.rows, 'replica')],
  );
  return { above, others, rest };
}
