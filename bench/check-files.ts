import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';

export interface CheckFiles {
  config: string;
  state: string;
  /** Later checks reach the cluster and its replicas through this proxy. */
  useProxy(url: string): void;
}

interface Settings {
  name: string;
  kubeconfig: string;
  /** The releases refuse `none`, and have no area on by default. */
  cover?: 'all' | 'none';
}

/** Writes the configuration of one cluster, whose database is empty. */
export function checkFiles(parent: string, { name, kubeconfig, cover }: Settings): CheckFiles {
  const folder = mkdtempSync(join(parent, 'check-'));
  const [config, state, copy] = [join(folder, 'rotawatch.yaml'), join(folder, 'state.db'), join(folder, 'kubeconfig')];
  const content = parse(readFileSync(kubeconfig, 'utf8'));
  writeFileSync(copy, JSON.stringify(content));
  // A slow side must give a figure too.
  writeFileSync(config, JSON.stringify({ cover, state, clusters: [{ name, kubeconfig: copy, timeout: '3m' }] }));
  return {
    config,
    state,
    useProxy(url) {
      content.clusters[0].cluster['proxy-url'] = url;
      writeFileSync(copy, JSON.stringify(content));
    },
  };
}
