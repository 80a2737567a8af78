import { printable } from '../../model/text.ts';

type Value = string | number | boolean | null | undefined;
export type CsvRow<Column extends string> = Partial<Record<Column, Value>>;

/** Also after a semicolon, where a spreadsheet in a European locale starts a new cell. */
const FORMULA = /(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g;

function field(value: Value): string {
  if (typeof value !== 'string') return String(value ?? '');
  const text = printable(value).replace(FORMULA, "$1'");
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** RFC 4180, a record to a line. Text that a spreadsheet would run as a formula gets a leading apostrophe. */
export function renderCsv<Column extends string>(columns: readonly Column[], rows: CsvRow<Column>[]): string {
  const records = rows.map((row) => columns.map((column) => field(row[column])).join(','));
  return `${[columns.join(','), ...records].join('\r\n')}\r\n`;
}
