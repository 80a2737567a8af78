import { existsSync } from 'node:fs';
import { type Configuration, configFileAt } from '../shared/fleet/owner.ts';
import type { ClusterFlags } from './flags.ts';

const DEFAULT_FILE = 'rotawatch.yaml';

export const namesKubeconfig = ({ kubeconfig, context, allContexts }: ClusterFlags): boolean =>
  Boolean(kubeconfig || context || allContexts);

/** `--config`, or else ./rotawatch.yaml if it is there and no flag names a kubeconfig or a context. */
export function configurationFile(flags: ClusterFlags): string | undefined {
  return flags.config ?? (!namesKubeconfig(flags) && existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined);
}

export async function loadConfiguration(flags: ClusterFlags): Promise<Configuration> {
  const { defaultConfig, loadConfig } = await import('../shared/config/load.ts');
  const given = configurationFile(flags);
  return given === undefined ? { config: defaultConfig() } : { config: loadConfig(given), file: configFileAt(given) };
}
