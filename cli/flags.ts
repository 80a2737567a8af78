import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../shared/input/duration.ts';
import { parseInstant } from '../shared/input/instant.ts';
import {
  AREAS,
  type Area,
  COVER_WORDS,
  COVER_WORDS_ALONE,
  type Cover,
  type CoverWord,
  coverNamed,
  OPTIONAL_AREAS,
} from '../shared/model/area.ts';
import type { Labels } from '../shared/model/cluster.ts';
import { messageOf } from '../shared/model/errors.ts';
import { DAY, type Duration, formatDuration, type Instant } from '../shared/model/time.ts';
import type { Scope } from '../shared/report/scope/scope.ts';

export interface ScopeFlags {
  namespace?: string[];
  area?: Area[];
}

export interface SelectionFlags {
  cluster?: string[];
  label?: Labels;
}

export interface ClusterFlags extends SelectionFlags {
  config?: string;
  kubeconfig?: string;
  context?: string[];
  allContexts?: boolean;
  grace?: Duration;
  timeout?: Duration;
  strict?: boolean;
  cover?: Cover;
  reportTo?: string;
  /** Of the table that `reportTo` names. */
  region?: string;
}

export interface StoreFlags {
  config?: string;
  state?: string;
  table?: string[];
  region?: string;
}

export interface OutputFlags<Format extends string> {
  format: Format;
  output?: string;
}

/** An empty value is most often a shell variable that was not set, and must not fall back to a default. */
export function text(value: string): string {
  if (!value.trim()) throw new InvalidArgumentError('It is empty.');
  return value;
}

export const repeated = (value: string, earlier: string[] = []): string[] => [...new Set([...earlier, text(value)])];

export function label(value: string, earlier: Labels = {}): Labels {
  const equals = value.indexOf('=');
  if (equals < 1) throw new InvalidArgumentError('Write it as key=value.');
  const key = value.slice(0, equals);
  if (Object.hasOwn(earlier, key)) throw new InvalidArgumentError('All labels must match, so give each key once.');
  return { ...earlier, [key]: value.slice(equals + 1) };
}

/** Timers overflow past 24 days, so a flag that sets one has a `most`. */
export function duration({ least = 0, most = Infinity } = {}): (value: string) => Duration {
  return (value) => {
    let parsed: Duration;
    try {
      parsed = parseDuration(value);
    } catch (error) {
      throw new InvalidArgumentError(`${messageOf(error)}.`);
    }
    if (parsed < least) throw new InvalidArgumentError(`It must be at least ${formatDuration(least)}.`);
    if (parsed > most) throw new InvalidArgumentError(`It must be at most ${formatDuration(most)}.`);
    return parsed;
  };
}

export function durationOption(flag: string, description: string, given: string, least: number, most: number): Option {
  const parse = duration({ least, most });
  return new Option(`${flag} <duration>`, description).argParser(parse).default(parse(given), given);
}

export function count(value: string): number {
  if (!/^[1-9]\d{0,5}$/.test(value)) throw new InvalidArgumentError('It must be a whole number, 1 or more.');
  return Number(value);
}

export interface ListenAddress {
  /** Absent for every address, of IPv4 and of IPv6. */
  host?: string;
  port: number;
}

/** There is no default host: what is served names clusters and their faults, so nobody should publish it unawares. */
export function listenAddress(value: string): ListenAddress {
  const [, ipv6, name, port] = /^(?:\[([\w:.%]+)\]|([\w.-]+|\*)):(\d{1,5})$/.exec(value) ?? [];
  const host = ipv6 ?? name;
  if (host === undefined || Number(port) > 65535) {
    throw new InvalidArgumentError(
      'Write HOST:PORT, such as 127.0.0.1:9478, [::1]:9478 or, for every address, *:9478.',
    );
  }
  return { host: host === '*' ? undefined : host, port: Number(port) };
}

export function instant(value: string): Instant {
  try {
    return parseInstant(value);
  } catch {
    throw new InvalidArgumentError('Write a date such as 2030-01-31, or a time with its zone: 2030-01-31T18:00Z.');
  }
}

export type Moment = { at: Instant } | { ago: Duration };

export const moment = (value: string): Moment =>
  /^\d{4}-/.test(value) ? { at: instant(value) } : { ago: duration()(value) };

export const CONFIG_FLAG = ['--config <file>', 'the configuration (default: ./rotawatch.yaml)', text] as const;

export function addSelectionFlags(command: Command): Command {
  return command
    .option('--cluster <name>', 'only this cluster; repeatable', repeated)
    .option('--label <key=value>', 'only clusters with this label; repeatable', label);
}

function namespaces(value: string, earlier: string[] = []): string[] {
  const names = value.split(',').map((name) => name.trim());
  if (!names.every((name) => /^[a-z0-9][-a-z0-9]{0,62}$/.test(name)))
    throw new InvalidArgumentError('Give whole names of namespaces: lower-case letters, digits and hyphens.');
  return [...new Set([...earlier, ...names])];
}

function areas(value: string, earlier: Area[] = []): Area[] {
  const names = value.split(',').map((given) => {
    const area = AREAS.find((each) => each === given.trim().toLowerCase());
    if (!area) throw new InvalidArgumentError(`The areas are ${AREAS.join(', ')}.`);
    return area;
  });
  return [...new Set([...earlier, ...names])];
}

/** What `scopeOf` reads. */
export function addScopeFlags(command: Command): Command {
  return command
    .option('--namespace <name>', 'only what is in this namespace; repeatable', namespaces)
    .option('--area <name>', 'only this area, such as ingress; repeatable', areas);
}

export function scopeOf({ namespace, area }: ScopeFlags): Scope | undefined {
  return namespace || area ? { namespaces: namespace, areas: area } : undefined;
}

function cover(value: string, earlier?: Cover): Cover {
  const words = value.split(',').map((given) => {
    const word = COVER_WORDS.find((each) => each === given.trim().toLowerCase());
    if (!word) throw new InvalidArgumentError(`The areas are ${COVER_WORDS.join(', ')}.`);
    return word;
  });
  const before: CoverWord[] = earlier === 'auto' ? ['auto'] : earlier?.length === 0 ? ['none'] : (earlier ?? []);
  const named = coverNamed([...before, ...words]);
  if (!named) throw new InvalidArgumentError(`The words ${COVER_WORDS_ALONE}.`);
  return named;
}

export function addCoverFlag(command: Command): Command {
  return command.option('--cover <area>', `${OPTIONAL_AREAS.join(', ')}, all, none or auto; repeatable`, cover);
}

/** What `chooseClusters` reads, but for `--grace` and `--strict`, which only some commands have. */
export function addClusterFlags(command: Command, { timeout = true } = {}): Command {
  command
    .option(...CONFIG_FLAG)
    .option('--kubeconfig <file>', 'the kubeconfig (default: as kubectl finds it)', text)
    .option('--context <name>', 'a context of the kubeconfig; repeatable', repeated)
    .addOption(new Option('--all-contexts', 'every context of the kubeconfig').conflicts('context'));
  addCoverFlag(addSelectionFlags(command));
  const deadline = duration({ least: 1, most: DAY });
  return timeout
    ? command.option('--timeout <duration>', 'deadline for one cluster (default: 30s)', deadline)
    : command;
}

export function reportToOption(description: string, ...conflicts: string[]): Option {
  return new Option('--report-to <table>', description)
    .argParser(text)
    .conflicts(['state', 'allContexts', 'label', ...conflicts]);
}

/** What `withStores` reads. */
export function addStoreFlags(command: Command): Command {
  if (!command.options.some(({ long }) => long === '--config')) command.option(...CONFIG_FLAG);
  return command
    .option('--state <file>', 'the embedded database (default: in your state directory)', text)
    .option('--table <name-or-arn>', "a deployed stack's DynamoDB table", repeated)
    .option('--region <region>', 'the region of a table given by name', text);
}

export function addPeriodFlags(command: Command, since: string): Command {
  return command
    .addOption(
      new Option('--since <when>', 'a duration before now, a date or a time')
        .argParser(moment)
        .default(moment(since), since),
    )
    .option('--until <when>', 'the same (default: now)', moment);
}

/** What `check` and `status` print. */
export const RESULT_FORMATS = ['table', 'json', 'csv', 'junit', 'prometheus', 'asff', 'ocsf'];

export function addOutputFlags(command: Command, formats: readonly string[]): Command {
  return command
    .addOption(new Option('--format <format>', 'what to print').choices(formats).default('table'))
    .option('-o, --output <file>', 'a file to replace, or the name of a format', text);
}
