import { randomBytes } from 'node:crypto';
import { hostname, userInfo } from 'node:os';
import { ownerIdOf } from '../shared/fleet/owner.ts';
import type { Area } from '../shared/model/area.ts';
import { InputError } from '../shared/model/errors.ts';
import type { FleetEntry } from '../shared/model/head.ts';
import type { RuleId } from '../shared/model/rules.ts';
import type { SilenceSelector } from '../shared/model/silence.ts';
import { counted, printable, shellWord } from '../shared/model/text.ts';
import { type Duration, formatInstant, type Instant } from '../shared/model/time.ts';
import { scopeText } from '../shared/report/audit/words.ts';
import type { Listed } from '../shared/report/fleet.ts';
import { renderJson } from '../shared/report/formats/json.ts';
import { publicSilence, renderSilenceTable } from '../shared/report/silences.ts';
import { loadConfiguration } from './configuration.ts';
import type { OutputFlags, SelectionFlags, StoreFlags } from './flags.ts';
import { openOutput, say } from './output.ts';
import { isSelection } from './selection.ts';
import { type FindingFlags, selectFindings } from './silence-findings.ts';
import { type ChosenStore, type ChosenStores, selectStored, withStores } from './stores.ts';

export interface AddFlags extends SelectionFlags, StoreFlags, FindingFlags {
  rule?: RuleId[];
  area?: Area[];
  namespace?: string[];
  certificate?: string[];
  for?: Duration;
  until?: Instant;
  reason: string;
  by?: string;
}

function whoAmI(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    // A container's user often has no name.
    return `${process.env.USER || `uid ${process.getuid?.()}`}@${hostname()}`;
  }
}

/** One team's silence must not hold back another team's alerts. */
function refuseNamesakes(entries: FleetEntry[]): void {
  const owners = new Map<string, string>();
  for (const entry of entries) {
    const id = ownerIdOf(entry);
    if (id === undefined) continue;
    const other = owners.get(entry.name) ?? id;
    if (other !== id) {
      const both = `the configurations ${printable(other)} and ${printable(id)}`;
      throw new InputError(`${both} each have a cluster named ${shellWord(entry.name)}. Say which with --config.`);
    }
    owners.set(entry.name, id);
  }
}

/** What one store is to silence. */
interface Scope {
  target: ChosenStore;
  selector: SilenceSelector;
  clusterCount: number;
}

function scopesOfClusters(stores: ChosenStores, selected: Listed[], given: SilenceSelector, flags: AddFlags): Scope[] {
  return stores.flatMap((target) => {
    const entries = selected.filter(({ source }) => source === target).map(({ entry }) => entry);
    if (isSelection(flags) && entries.length === 0) return [];
    if (given.clusters) refuseNamesakes(entries);
    const isShared = !target.deployed && Boolean(given.clusters || target.namesakes?.size);
    const keys = isShared ? entries.map(({ key }) => key) : undefined;
    return { target, selector: { ...given, keys }, clusterCount: entries.length };
  });
}

/** It also names the findings' clusters, by which reports tell whose silence it is. */
async function scopesOfFindings(
  stores: ChosenStores,
  selected: Listed[],
  given: SilenceSelector,
  flags: AddFlags,
): Promise<Scope[]> {
  const found = await selectFindings(selected, given, flags);
  return stores.flatMap((target) => {
    const own = found.filter(({ source }) => source === target);
    const selector = {
      ...given,
      clusters: [...new Set(own.map(({ entry }) => entry.name))],
      keys: own.map(({ entry }) => entry.key),
      findings: own.flatMap(({ findings }) => findings),
    };
    return own.length > 0 ? { target, selector, clusterCount: own.length } : [];
  });
}

/** Prints the id alone on standard output, for a runbook that ends the silence later. */
export async function addSilence(flags: AddFlags): Promise<void> {
  const { cluster: clusters, label: labels, rule: rules, area, namespace, certificate, reason, by = whoAmI() } = flags;
  const given = { clusters, labels, rules, area, namespace, certificate };
  const namesFindings = Boolean(flags.finding || flags.group);
  const startsAt = Date.now();
  const endsAt = flags.for === undefined ? flags.until : startsAt + flags.for;
  if (endsAt === undefined) throw new InputError('a silence needs an end: give --for or --until.');
  if (endsAt <= startsAt) throw new InputError(`--until ${formatInstant(endsAt)} has passed.`);
  if (flags.firedBy !== undefined && !flags.group)
    throw new InputError('--fired-by narrows a --group, and none is given.');
  if (!namesFindings && !Object.values(given).some(Boolean)) {
    const choices = '--cluster, --label, --rule, --area, --namespace, --certificate, --finding or --group';
    throw new InputError(`say what to silence, with ${choices}.`);
  }
  const id = randomBytes(4).toString('hex');

  await withStores(flags, { purpose: 'write' }, async (stores) => {
    const selected = await selectStored(stores, flags, { retired: false });
    const scopes = await (namesFindings ? scopesOfFindings : scopesOfClusters)(stores, selected, given, flags);
    for (const { target, selector, clusterCount } of scopes) {
      await target.store.putSilence({ id, ...selector, by, reason, startsAt, endsAt });
      const place = stores.length > 1 ? ` in ${printable(target.name)}` : '';
      say(
        `Silenced ${scopeText(selector)} (${counted(clusterCount, 'cluster')}${place}) until ${formatInstant(endsAt)}.`,
      );
    }
  });
  await openOutput().write(`${id}\n`);
}

async function silencesOf(stores: ChosenStores, endingAfter: Instant) {
  const lists = await Promise.all(
    stores.map(async (target) => (await target.store.silences(endingAfter)).map((silence) => ({ target, silence }))),
  );
  return lists.flat().sort((a, b) => a.silence.endsAt - b.silence.endsAt);
}

export async function listSilences(
  flags: StoreFlags & OutputFlags<'table' | 'json'> & { all?: boolean },
): Promise<void> {
  const { screen, write } = openOutput(flags.output);
  const { config } = await loadConfiguration(flags);
  const now = Date.now();
  const found = await withStores(flags, { purpose: 'read', config }, (stores) =>
    silencesOf(stores, flags.all ? 0 : now),
  );
  const silences = found
    .filter(({ target, silence }) => !(silence.keys?.length && silence.keys.every((key) => target.namesakes?.has(key))))
    .map(({ target, silence }) => ({ ...silence, source: target.name }));
  const maintenance = config.maintenance.map(({ duration, ...rest }) => ({
    ...rest,
    durationSeconds: duration / 1000,
  }));
  await write(
    flags.format === 'json'
      ? renderJson({ silences: silences.map(publicSilence), maintenance })
      : renderSilenceTable({ silences, maintenance: config.maintenance }, now, screen),
  );
}

/** Ending one that is over changes nothing and is no error, so that a runbook's last step can be run twice. */
export async function endSilence(id: string, flags: StoreFlags & { by?: string }): Promise<void> {
  const now = Date.now();
  await withStores(flags, { purpose: 'write' }, async (stores) => {
    const found = (await silencesOf(stores, 0)).filter(({ silence }) => silence.id === id);
    if (!found.length) {
      const place = stores.map(({ name }) => printable(name)).join(' or ');
      throw new InputError(`there is no silence ${shellWord(id)} in ${place}. See rotawatch silence list.`);
    }
    for (const { target, silence } of found) {
      if (silence.endsAt <= now) {
        say(`Silence ${id} had ended at ${formatInstant(silence.endsAt)}.`);
        continue;
      }
      await target.store.putSilence({ ...silence, endsAt: now, endedBy: flags.by ?? whoAmI() });
      say(`Ended the silence of ${scopeText(silence)}. What still fires notifies at the next check.`);
    }
  });
}
