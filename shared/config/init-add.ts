import { dirname, resolve } from 'node:path';
import { isMap, isSeq, parseDocument } from 'yaml';
import { accessOpener } from '../access/open.ts';
import { readBounded, replaceFile } from '../input/file.ts';
import { decodeText } from '../input/text.ts';
import { InputError } from '../model/errors.ts';
import { printable, shellWord } from '../model/text.ts';
import { SECOND } from '../model/time.ts';
import { contextsOf, DEFAULT_FILE, type InitOptions, pathFrom, refuseToWrite } from './init.ts';
import { parseConfig } from './load.ts';
import { clusterNameFor, type StarterContext, yamlText } from './starter.ts';

export interface Additions {
  contexts: StarterContext[];
  /** Names of clusters. */
  added: string[];
  switched: string[];
}

/**
 * Adds a kubeconfig's contexts to a configuration, keeping its comments. A cluster that the file has already keeps
 * its name and settings, and is reached through this kubeconfig from now on. Without one, it is left as it is.
 */
export async function addContexts({ kubeconfig, output = DEFAULT_FILE }: InitOptions): Promise<Additions> {
  const bytes = readBounded(output, 'the configuration');
  const { clusters } = parseConfig(bytes, output);
  const open = accessOpener({ allowLocal: true });
  const servers = await Promise.all(
    clusters.map(async ({ source }) => {
      if (source.type !== 'kubeconfig') return undefined;
      return (await open(source, AbortSignal.timeout(5 * SECOND)).catch(() => undefined))?.server;
    }),
  );
  const document = parseDocument(decodeText(bytes), { schema: 'failsafe' });
  const textNode = (text: string) => parseDocument(yamlText(text), { schema: 'failsafe' }).contents;
  const path = kubeconfig && pathFrom(dirname(resolve(output)), kubeconfig);
  const notEditable = (what: string) => new InputError(`${printable(output)}: ${what}, so edit the file by hand`);
  if (clusters.length === 0) document.set('clusters', document.createNode([]));
  const list = document.get('clusters');
  if (!isSeq(list)) throw notEditable('its clusters are an alias');

  const additions: Additions = { contexts: contextsOf(kubeconfig), added: [], switched: [] };
  const seenServers = new Set<string>();
  for (const { name: context, server, problem } of additions.contexts) {
    if (problem || seenServers.has(server)) continue;
    seenServers.add(server);
    const way = { ...(path && { kubeconfig: textNode(path) }), context: textNode(context) };
    // A cluster whose kubeconfig has not been made yet, or is kept in AWS, is known only by its name.
    const same = [...clusters.entries()].filter(([index, { name }]) =>
      servers[index] === undefined ? name === context : servers[index] === server,
    );
    if (same.length === 0) {
      const name = clusterNameFor(context, new Set([...clusters.map(({ name }) => name), ...additions.added]));
      list.add(document.createNode({ name: textNode(name), ...way }));
      additions.added.push(name);
    }
    for (const [index, { name, source }] of path ? same : []) {
      const item = list.get(index);
      if (source.type !== 'kubeconfig') throw notEditable(`the credential of ${shellWord(name)} comes from AWS`);
      if (kubeconfig && source.path === resolve(kubeconfig) && source.context === context) continue;
      if (!isMap(item)) throw notEditable(`${shellWord(name)} is an alias`);
      for (const [key, value] of Object.entries(way)) item.set(key, value);
      additions.switched.push(name);
    }
  }

  const text = document.toString({ lineWidth: 0 });
  parseConfig(text, output);
  await replaceFile(output, text).catch((error) => refuseToWrite(output, error));
  return additions;
}
