import { parseArn } from '../shared/aws/arn.ts';
import { functionName, podRoleName, stackName } from '../shared/aws/names.ts';
import type { Account, Config, Placement } from '../shared/model/config.ts';
import { byText, listed } from '../shared/model/text.ts';
import { balancerReaderOf } from './balancer-readers.ts';

/** One role's access to one EKS cluster, to all that a discovery finds, or to the load balancers of a region. */
export interface EksGrant {
  to: 'cluster' | 'discovery' | 'balancers';
  account: string;
  region: string;
  /** Its name in EKS, for a grant to a cluster. */
  cluster?: string;
  /** With its path. It is in `account`. */
  role: string;
  /** The stack that watches, and the roles in it that assume `role`. None if `role` is that of its own `check`. */
  watcher: Account;
  assumedBy: string[];
  /** The caller is a cluster's own pod. */
  byPod?: boolean;
  /** As the configuration has it. Only false means that the user makes the cluster's entry. */
  accessEntry?: boolean;
}

/** A grant, with the names of the stacks that make its role and its access entry. */
export interface PlacedEksGrant extends EksGrant {
  roleStack: string;
  /** Absent for a discovery, whose clusters no deploy knows, and where the user makes the entry. */
  entryStack?: string;
}

/** For each generated role, as `ACCOUNT/PATH/NAME`, the stack that makes it. */
export type EksRoleStacks = Record<string, string>;

export const roleKey = ({ account, role }: EksGrant): string => `${account}/${role}`;

export const accessStackName = (account: string, region: string): string => `rotawatch-access-${account}-${region}`;

/** The account and region of a stack that holds only EKS access. */
export function parseAccessStackName(name: string): { account: string; region: string } | undefined {
  const [, account, region] = /^rotawatch-access-(\d{12})-([a-z]+(?:-[a-z]+)+-\d+)$/.exec(name) ?? [];
  return account && region ? { account, region } : undefined;
}

/**
 * Decides which stack makes each role and access entry. CloudFormation cannot move either between stacks, so a role
 * stays where `recorded` has it, and its entries follow from that. A new role goes in the first stack of its account,
 * or else in an access stack in the first of its regions.
 */
export function placeEksGrants(config: Config, recorded: EksRoleStacks = {}): PlacedEksGrant[] {
  const grants = [...eksGrants(config), ...balancerGrants(config)];
  const accountOf = (stack: string): Account | undefined => config.accounts.find((each) => stackName(each) === stack);

  function roleStackOf(grant: EksGrant): string {
    if (grant.assumedBy.length === 0) return stackName(grant.watcher);
    const kept = recorded[roleKey(grant)];
    if (kept && (accountOf(kept)?.id ?? parseAccessStackName(kept)?.account) === grant.account) return kept;
    const first = config.accounts.find(({ id }) => id === grant.account);
    if (first) return stackName(first);
    const regions = grants.filter((other) => roleKey(other) === roleKey(grant)).map(({ region }) => region);
    return accessStackName(grant.account, regions.sort(byText)[0] ?? grant.region);
  }

  return grants.map((grant) => {
    const roleStack = roleStackOf(grant);
    if (grant.cluster === undefined || grant.accessEntry === false) return { ...grant, roleStack };
    const sameRegion = accountOf(roleStack)?.region === grant.region;
    return { ...grant, roleStack, entryStack: sameRegion ? roleStack : accessStackName(grant.account, grant.region) };
  });
}

/** A cluster that a discovery found has a hand-made entry. CloudFormation fails on it, and names no setting. */
export function existingEntryWarning(grants: EksGrant[], account: Account): string | false {
  const placeOf = (grant: EksGrant): string => `${roleKey(grant)} ${grant.region}`;
  const discovered = new Set(grants.filter(({ to }) => to === 'discovery').map(placeOf));
  const names = grants
    .filter((grant) => grant.watcher === account && grant.accessEntry === undefined && discovered.has(placeOf(grant)))
    .flatMap(({ cluster }) => cluster ?? []);
  return (
    names.length > 0 &&
    `A discovery with the same role could also find ${listed(names)}. If you made such a cluster's access entry by ` +
      'hand, the deploy fails because the entry exists: set `accessEntry: false` under its `eks`. If a deploy made ' +
      'the entry or is to make it, set `accessEntry: true`, since false would delete it.'
  );
}

/** A role that is not named `rotawatch…` is the user's own, and so are its access entries. */
function generatedRole(roleArn = ''): Pick<EksGrant, 'account' | 'role'> | undefined {
  const arn = parseArn(roleArn);
  if (!arn || !/\/rotawatch[^/]*$/i.test(arn.resource)) return undefined;
  return { account: arn.account, role: arn.resource.replace(/^role\//, '') };
}

function balancerGrants(config: Config): EksGrant[] {
  return [...config.clusters, ...config.discover].flatMap((entry): EksGrant[] => {
    const watcher = config.accounts.find(({ name }) => name === entry.stack);
    const reader = watcher && balancerReaderOf(entry, watcher);
    const role = generatedRole(reader?.roleArn);
    if (!reader || !role) return [];
    const byPod = 'inCluster' in entry && entry.inCluster !== undefined;
    const caller = byPod ? podRoleName(watcher, entry.name) : functionName(watcher, 'check', entry.network);
    return [{ to: 'balancers', ...role, region: reader.region, watcher, assumedBy: [caller], byPod }];
  });
}

function eksGrants(config: Config): EksGrant[] {
  function grantOf(
    placement: Placement,
    eks: { region?: string; roleArn?: string; accessEntry?: boolean },
    cluster?: string,
  ): EksGrant[] {
    const watcher = config.accounts.find(({ name }) => name === placement.stack);
    if (!watcher) return [];
    const check = functionName(watcher, 'check', placement.network);
    const to: EksGrant['to'] = cluster === undefined ? 'discovery' : 'cluster';
    const base = { to, region: eks.region ?? watcher.region, cluster, watcher, accessEntry: eks.accessEntry };
    if (!eks.roleArn) return [{ ...base, account: watcher.id, role: check, assumedBy: [] }];
    const role = generatedRole(eks.roleArn);
    const assumedBy = cluster === undefined ? [check, functionName(watcher, 'dispatch')] : [check];
    return role ? [{ ...base, ...role, assumedBy }] : [];
  }
  return [
    ...config.clusters.flatMap((each) =>
      each.source.type === 'eks' && !each.inCluster ? grantOf(each, each.source, each.source.name) : [],
    ),
    ...config.discover.flatMap((each) => (each.type === 'eks' ? grantOf(each, each) : [])),
  ];
}
