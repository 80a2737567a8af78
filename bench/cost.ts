import { FULL_READ_PERIOD } from '../shared/discover/list-memory.ts';
import { DAY } from '../shared/model/time.ts';
import { atMost, figure, sum } from './measure.ts';
import type { Used } from './metering.ts';
import type { Traffic } from './one-cluster.ts';

/** US dollars in us-east-1, on demand, with no free tier. */
const PRICE = {
  lambdaGbSecond: 0.0000133334,
  lambdaRequest: 0.2e-6,
  sqsRequest: 0.4e-6,
  readUnit: 0.125e-6,
  writeUnit: 0.625e-6,
  tableGbMonth: 0.25 + 0.2,
  logGb: 0.5,
  transferOutGb: 0.09,
  /** Both sides of a zone's border pay a cent. Between regions it is usually the same. */
  acrossZonesGb: 0.02,
  natGb: 0.045,
  natHour: 0.045,
  /** For each endpoint and zone. */
  endpointHour: 0.01,
  schedule: 1e-6,
  metric: 0.3,
  alarm: 0.1,
  dashboard: 3,
  secret: 0.4,
  secretCall: 5e-6,
};

const CHECKS = 8640;
const DAYS = 30;
const HOURS = 24 * DAYS;
const MINUTES = 60 * HOURS;
/** Lambda gives one whole CPU at this size. */
const FULL_CPU_MB = 1769;
/** Assumed: the table, queue and secret calls of one invocation, and the history that a cluster keeps. */
const AWS_WAIT = 100;
const HISTORY_BYTES = 2e6;
/** Assumed: one request to the table. */
const CALL_WAIT = 10;
/** Assumed: the five long polls of 20 seconds that Lambda keeps open on an idle queue. */
const IDLE_POLLS = 5 * 3 * MINUTES;
const METRICS = 12;
/** The alarms of a network's `check` function, besides that of its heartbeat. */
const NETWORK_ALARMS = 3;
const HEARTBEATS = MINUTES / 5;
/** Assumed: the CPU of a heartbeat, with its share of cold starts. */
const HEARTBEAT_CPU = 20;

/** What the functions use for one cluster. */
export interface ClusterUse {
  /** A quiet check, its part of a run of `dispatch`, and its part of a daily report. */
  check: Used;
  dispatch: Used;
  report: Used;
  /** What the daily full read takes more than a quiet check. A control plane has none. */
  fullRead?: Used;
  /** What a check and a run of `notify` take more while a finding is open. */
  finding?: { check: Used; notify: Used };
  storedBytes: number;
  /** Of one invocation. */
  logBytes: number;
}

export interface CostRow {
  name: string;
  use: ClusterUse;
  /** Its `wall` is billed as waiting, besides the CPU time. */
  traffic: Traffic;
  /** How many clusters share an invocation. */
  batch: number;
  /** The target, in dollars. */
  atMost?: number;
}

/** What a stack uses whatever it watches. */
export interface StackUse {
  idleNotify: Used;
  dispatchMegabytes: number;
  alarms: number;
}

type Bill = Record<string, number>;

const dollars = (amount: number): string => `$${amount.toFixed(amount < 1 ? 3 : 2)}`;
const total = (bill: Bill): number => sum(Object.values(bill));
const itemised = (bill: Bill): string =>
  Object.entries(bill)
    .map(([name, part]) => `${name} ${dollars(part)}`)
    .join(', ');

/** A function's time: its CPU, stretched to the share of a CPU that its size buys, and what it waits. */
function lambda({ cpu, megabytes }: Pick<Used, 'cpu' | 'megabytes'>, wait: number): number {
  const stretched = cpu * Math.max(1, FULL_CPU_MB / megabytes);
  return (((stretched + wait) / 1000) * megabytes * PRICE.lambdaGbSecond) / 1024;
}

function table({ readUnits, writeUnits }: Used): number {
  return readUnits * PRICE.readUnit + writeUnits * PRICE.writeUnit;
}

/** A run that waits only for the table. */
function run(used: Used): number {
  return lambda(used, used.calls * CALL_WAIT) + table(used);
}

/** What AWS bills for one cluster and month, wherever the cluster is. */
function clusterBill({ use, traffic, batch }: CostRow): Bill {
  const { check, dispatch, report, fullRead, storedBytes, logBytes } = use;
  const waiting = (traffic.wall + AWS_WAIT) / batch;
  // A message is sent with nine others, and is received and deleted alone.
  const invocation = 2.1 * PRICE.sqsRequest + (logBytes / 1e9) * PRICE.logGb;
  return {
    Lambda: CHECKS * (PRICE.lambdaRequest / batch + lambda(check, waiting) + lambda(dispatch, 0)),
    DynamoDB: CHECKS * (table(check) + table(dispatch)) + ((storedBytes + HISTORY_BYTES) / 1e9) * PRICE.tableGbMonth,
    'SQS and logs': (CHECKS * invocation) / batch,
    'Daily full read and report': DAYS * (run(report) + (fullRead ? (DAY / FULL_READ_PERIOD) * run(fullRead) : 0)),
  };
}

/** What a finding adds if it is open for the whole month. */
function findingBill({ use: { finding } }: CostRow): number | undefined {
  return finding && CHECKS * run(finding.check) + MINUTES * run(finding.notify);
}

/** For one cluster and month, by where it is. Another cloud is taken to charge for data out what AWS does. */
function transferBill({ sent, received }: Traffic): Bill {
  const gigabytes = (CHECKS * (sent + received)) / 1e9;
  return {
    'in another zone or region': gigabytes * PRICE.acrossZonesGb,
    'in another cloud': gigabytes * PRICE.transferOutGb,
    'in a data centre': ((CHECKS * sent) / 1e9) * PRICE.transferOutGb,
    'more through a NAT gateway': gigabytes * PRICE.natGb,
  };
}

function stackBill({ idleNotify, dispatchMegabytes, alarms }: StackUse): Bill {
  const start = PRICE.schedule + PRICE.lambdaRequest;
  const emptyDispatch = { ...idleNotify, megabytes: dispatchMegabytes };
  return {
    dashboard: PRICE.dashboard,
    metrics: METRICS * PRICE.metric,
    alarms: alarms * PRICE.alarm,
    'idle polls': IDLE_POLLS * PRICE.sqsRequest,
    schedules:
      MINUTES * (start + run(idleNotify)) + CHECKS * (start + lambda(emptyDispatch, AWS_WAIT) + table(emptyDispatch)),
  };
}

/** A function's heartbeats and one alarm. EventBridge does not bill a scheduled rule. */
function heartbeatBill(megabytes: number, wait: number): number {
  return PRICE.alarm + HEARTBEATS * (PRICE.lambdaRequest + lambda({ cpu: HEARTBEAT_CPU, megabytes }, wait));
}

export function printUse(name: string, { check, fullRead, finding, report }: Partial<ClusterUse>): void {
  const uses = {
    'a quiet check': check,
    'more in the daily full read': fullRead,
    'more in a check with an open finding': finding?.check,
    'more in a run of notify with it': finding?.notify,
    'its part of the daily report': report,
  };
  const lines = Object.entries(uses).flatMap(([what, used]) =>
    used
      ? `${what}: ${used.cpu.toFixed(0)} ms of CPU, ${used.readUnits.toFixed(1)} read units, ${used.writeUnits.toFixed(1)} write units`
      : [],
  );
  figure(`What the functions use for ${name}`, lines.join('\n    '));
}

const rows: CostRow[] = [];

export function addCostRows(...more: CostRow[]): void {
  rows.push(...more);
}

/** A Markdown table with a line for each row, from what each gives for its columns. */
function printTable(title: string, cellsOf: (row: CostRow) => Partial<Bill>): void {
  const headings = ['', ...Object.keys(cellsOf(rows[0] as CostRow))];
  const cells = (row: CostRow) => Object.values(cellsOf(row)).map((each) => (each === undefined ? '' : dollars(each)));
  const lines = [headings, headings.map(() => '---'), ...rows.map((row) => [row.name, ...cells(row)])];
  figure(title, lines.map((line) => `| ${line.join(' | ')} |`).join('\n    '));
}

/** Of the rows that this run's parts have added. */
export function costTable(): void {
  if (rows.length === 0) return;
  function totalsOf(row: CostRow) {
    const [quiet, finding] = [total(clusterBill(row)), findingBill(row)];
    return { quiet, withFinding: finding === undefined ? undefined : quiet + finding };
  }
  printTable('AWS cost for a cluster and month, before transfer', (row) => {
    const { quiet, withFinding } = totalsOf(row);
    return { ...clusterBill(row), Total: quiet, 'With a finding open all month': withFinding };
  });
  for (const row of rows) {
    const { quiet, withFinding = quiet } = totalsOf(row);
    const range = withFinding > quiet ? `${dollars(quiet)}, or ${dollars(withFinding)} with a finding` : dollars(quiet);
    if (row.atMost) figure(`${row.name}: a month's cost`, range, atMost(withFinding, row.atMost, ' dollars'));
  }
  printTable('Transfer of the quiet checks, for a cluster and month', ({ traffic }) => transferBill(traffic));
}

/** `batched` and `alone` are of a control plane. */
export function stackCost(use: StackUse, batched: CostRow, alone: CostRow): void {
  const stack = stackBill(use);
  figure('A stack, whatever it watches', `${dollars(total(stack))}: ${itemised(stack)}`);
  const extras = {
    "a network's queue, alarms and heartbeat":
      IDLE_POLLS * PRICE.sqsRequest + NETWORK_ALARMS * PRICE.alarm + heartbeatBill(FULL_CPU_MB, 0),
    'a kubeconfig in Secrets Manager, at most': PRICE.secret + CHECKS * PRICE.secretCall,
    'alarms for a pager': heartbeatBill(256, AWS_WAIT),
    'a NAT gateway': HOURS * PRICE.natHour,
    'an interface endpoint in one zone': HOURS * PRICE.endpointHour,
  };
  figure('Where they are used', itemised(extras));
  const bills = [1, 100, 10_000].map(
    (count) => `${count}: ${dollars(total(stack) + count * total(clusterBill(count === 1 ? alone : batched)))}`,
  );
  figure('The monthly bill by number of control planes, without those or transfer', bills.join(', '));
}

export function largeCost(use: ClusterUse, traffic: Traffic): void {
  printUse('the large cluster', use);
  addCostRows({ name: 'The large cluster', use, traffic, batch: 1 });
}
