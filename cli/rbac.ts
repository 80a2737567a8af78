import {
  type AdminChoice,
  administered,
  configuredCluster,
  unlistedCluster,
} from '../shared/commands/rbac/administered.ts';
import { type Grant, grantByCluster, grantByProfile, type RbacOptions } from '../shared/commands/rbac/grant.ts';
import { renderManifest } from '../shared/commands/rbac/manifest.ts';
import type { Cover } from '../shared/model/area.ts';
import { type ProfileName, withCover } from '../shared/model/cluster.ts';
import type { Config } from '../shared/model/config.ts';
import { loadConfiguration } from './configuration.ts';
import { openOutput, say } from './output.ts';

export interface AdminFlags extends AdminChoice {
  config?: string;
}

export interface RbacFlags extends AdminFlags, RbacOptions {
  profile?: ProfileName;
  cover?: Cover;
  output?: string;
}

/** `--cluster` asks for the configuration, even beside a flag that names a kubeconfig. */
export async function adminConfig({ config, cluster, kubeconfig, context }: AdminFlags): Promise<Config> {
  const named = cluster === undefined ? { kubeconfig, context: context ? [context] : undefined } : {};
  const { config: loaded, file } = await loadConfiguration({ config, ...named });
  // Nobody has asked for an area where there is no configuration.
  return file ? loaded : { ...loaded, defaults: { ...loaded.defaults, cover: [] } };
}

async function grantFor(flags: RbacFlags): Promise<Grant> {
  const { profile, cluster } = flags;
  const config = await adminConfig(flags);
  if (profile && !flags.kubeconfig && !flags.context) {
    const spec = cluster ? await configuredCluster(config, cluster) : unlistedCluster(config, profile);
    return grantByProfile(profile, withCover(spec, flags.cover), flags);
  }
  const { spec, access, context, configured } = await administered(config, flags);
  const openAccess = async () => access;
  const grant = await grantByCluster({ ...withCover(spec, flags.cover), profile: profile ?? spec.profile }, flags, {
    openAccess,
  });
  say(`Read from the context ${context}, at ${access.server}: profile ${grant.profile}.`);
  if (!configured && config.clusters.some(({ endpoints, canary }) => endpoints.length > 0 || canary))
    say("--cluster NAME would add a configured cluster's endpoints and canary.");
  for (const warning of access.warnings) say(`Warning: ${warning}`);
  return grant;
}

export async function rbac(flags: RbacFlags): Promise<number> {
  const output = openOutput(flags.output);
  const grant = await grantFor(flags);
  await output.write(renderManifest(grant));
  // The comments say so too, but nobody reads what goes into a pipe.
  for (const warning of grant.warnings) say(warning);
  return 0;
}
