/** The library: the same check that the command line and the functions run. */
export type { Access, Credential, OpenAccess } from './access/access.ts';
export { accessOpener } from './access/open.ts';
export { type Checked, type CheckOptions, checkCluster, retireCluster } from './check.ts';
export { loadConfig } from './config/load.ts';
export { type ClusterSource, type ClusterSpec, clusterSpec, type Endpoint, type Policy } from './model/cluster.ts';
export type { Config } from './model/config.ts';
export { InputError, StoreError } from './model/errors.ts';
export type { Finding, Notice } from './model/finding.ts';
export type { Remedy } from './model/remedy.ts';
export { remedyText } from './model/remedy-text.ts';
export { type ClusterResult, exitCodeOf, type Status } from './model/result.ts';
export { RULE_IDS, type RuleId, type Severity } from './model/rules.ts';
export { type Channel, channelsFor } from './notify/channels/index.ts';
export { drainOutbox } from './notify/drain.ts';
export { openStore, type StoreLocation } from './store/open.ts';
export type { CheckStore, Store } from './store/store.ts';
