import { type Configuration, owns } from '../shared/fleet/owner.ts';
import { forgetCluster } from '../shared/fleet/retire.ts';
import { InputError } from '../shared/model/errors.ts';
import { counted, listed, printable, shellWord } from '../shared/model/text.ts';
import type { Listed } from '../shared/report/fleet.ts';
import { renderJson } from '../shared/report/formats/json.ts';
import { reasonNotToSend } from './by-hand.ts';
import { loadConfiguration } from './configuration.ts';
import { deliver } from './deliver.ts';
import type { OutputFlags, SelectionFlags, StoreFlags } from './flags.ts';
import { openOutput } from './output.ts';
import { stopSignal } from './signals.ts';
import { type ChosenStores, selectStored, withStores } from './stores.ts';

export interface ForgetFlags extends Pick<SelectionFlags, 'label'>, StoreFlags, OutputFlags<'table' | 'json'> {}

async function findCluster(
  name: string,
  stores: ChosenStores,
  flags: ForgetFlags,
  configuration: Configuration,
): Promise<Listed> {
  const { label } = flags;
  const titled = (await selectStored(stores, { label })).find(({ title }) => title === name);
  if (titled) return titled;
  const named = await selectStored(stores, { cluster: [name], label });
  const active = named.filter(({ entry }) => !entry.retiredAt);
  const own = active.filter(({ entry }) => owns(configuration, entry));
  const [first, ...others] = [own, active, named].find((clusters) => clusters.length > 0) ?? [];
  if (first && others.length === 0) return first;
  const titles = named.map(({ title }) => shellWord(title));
  throw new InputError(`several clusters are named ${shellWord(name)}: ${listed(titles)}. Give one of these.`);
}

export async function forget(name: string, flags: ForgetFlags): Promise<void> {
  const { write } = openOutput(flags.output);
  const configuration = await loadConfiguration(flags);
  const { config } = configuration;
  await withStores(flags, { purpose: 'write', config }, async (stores) => {
    const { entry, source, title } = await findCluster(name, stores, flags, configuration);
    const target = stores.find((one) => one === source) ?? stores[0];
    const findings = await forgetCluster(entry, target.store);
    const closed = findings.map(({ id, rule, subject, state }) => ({ id, rule, subject, state }));
    const sendsNow = owns(configuration, entry) && !(await reasonNotToSend(configuration, target.store));
    const wasAnnounced = findings.some(({ state, silencedBy }) => state === 'firing' && silencedBy !== 'record-only');

    const lines = [
      `Forgot ${title}, and closed ${counted(closed.length, 'finding')}. Its history is kept.`,
      ...closed.map(({ rule, subject }) => `  ${rule}: ${subject}`),
      'If it is still configured, the next check starts it anew.',
      ...(wasAnnounced && !sendsNow && !target.deployed
        ? ['The notices wait for the next check of its configuration that sends any.']
        : []),
    ];
    await write(
      flags.format === 'json'
        ? renderJson({ clusters: [{ name: entry.name, key: entry.key, source: target.name, closed }] })
        : `${lines.map(printable).join('\n')}\n`,
    );
    if (sendsNow) await deliver(target, new Set([entry.key]), configuration, stopSignal());
  });
}
