import { type ConnectedContext, type Gap, isConnected, recordGap } from '../../discover/context.ts';
import { OPT_INS, probeOptInSecret } from '../../discover/opt-ins.ts';
import { FORWARDING_PORTS, readingCaBundle, readingPods } from '../../discover/permissions.ts';
import { probeCaBundle, unreadSource } from '../../discover/stored.ts';
import type { Discoverer, PlannedCertificate, Replica, Workload } from '../../discover/workload.ts';
import { SERVING_DEFAULTS } from '../../discover/workload.ts';
import type { Permission } from '../../kube/permission.ts';
import { qualifiedName } from '../../kube/resources/secrets.ts';
import { type Probed, probeId } from '../../model/probe.ts';
import { type EtcdLayout, etcdLayouts, OPENSHIFT_ETCD_NAMESPACE, whyNoPods } from './layouts.ts';
import { ETCD_USES, type EtcdUse } from './listeners.ts';
import { componentAt, ETCD_RULES, listMembers, type Member, memberReplica } from './members.ts';

/** The members that run as pods. etcd logs each handshake that it refuses, so a port gets as few as can be. */
export const etcd: Discoverer = {
  name: 'etcd',
  area: 'etcd',
  kind: 'untrusted',
  logsHandshakes: true,
  async discover(context) {
    if (!isConnected(context)) return { workloads: [] };
    const layouts = etcdLayouts(context.profile);
    if (layouts.length === 0) recordEtcdGap(context, 'etcd', 'members of etcd', whyNoPods(context.profile.name));
    return { workloads: (await Promise.all(layouts.map((layout) => workloadsOf(context, layout)))).flat() };
  },
  permissions: (_, profile) => etcdLayouts(profile).flatMap((layout) => permissionsOf(layout)),
  async permissionsIn(context) {
    const named = etcdLayouts(context.profile).map(async (layout) => {
      const pods = (await listMembers(context, layout)).value?.map(({ pod }) => pod.metadata.name);
      return permissionsOf(layout, pods);
    });
    return (await Promise.all(named)).flat();
  },
};

function permissionsOf(layout: EtcdLayout, pods?: string[]): Permission[] {
  const { namespace, trust, secretOf } = layout;
  const permissions = [readingPods(namespace, 'find the members of etcd', ETCD_RULES)];
  if (pods?.length !== 0) {
    permissions.push({
      ...FORWARDING_PORTS,
      namespace,
      names: pods,
      purpose: 'reach a member of etcd whose port is firewalled',
      exposes: `EVERY LOOPBACK PORT of the control-plane nodes${pods ? '' : `, and every port of each pod in ${namespace}`}`,
      rules: ETCD_RULES,
    });
  }
  if (trust)
    permissions.push(...readingCaBundle(trust, 'verify the members of etcd against the CAs that their clients use'));
  const caveat = `Where --secrets-in includes ${OPENSHIFT_ETCD_NAMESPACE}: the keys there can read and change all that etcd holds, which is more than cluster-admin.`;
  return secretOf ? [...permissions, { ...OPT_INS['secrets-in'], caveat }] : permissions;
}

function recordEtcdGap(context: ConnectedContext, name: string, label: string, why: Pick<Gap, 'cause' | 'code'>): void {
  recordGap(context, { name: `etcd/${name}`, label, ...why, area: 'etcd', rules: ETCD_RULES });
}

async function workloadsOf(context: ConnectedContext, layout: EtcdLayout): Promise<Workload[]> {
  const { component, namespace, secretOf } = layout;
  const listing = await listMembers(context, layout);
  if (listing.value?.length === 0) {
    const cause = `${namespace} has no pod of it; list members that run elsewhere under endpoints`;
    recordEtcdGap(context, component, `members of ${component}`, { cause });
  }
  const workloads = ETCD_USES.flatMap((use) => {
    const replicas = replicasOf(context, layout, listing, use);
    // A certificate has one source, so a member that has a Secret of its own is a workload of its own.
    const groups = secretOf ? replicas.map((replica) => [replica]) : [replicas];
    return groups
      .filter(({ length }) => length > 0)
      .map(async (group): Promise<Workload> => {
        const certificate = await certificateOf(context, layout, use, group[0]?.node ?? '');
        return {
          component,
          membership: 'fixed',
          replicas: group,
          certificates: [{ ...certificate, dependsOn: [listing.probe, ...certificate.dependsOn] }],
          remedies: layout.remedies(),
        };
      });
  });
  return Promise.all(workloads);
}

function replicasOf(context: ConnectedContext, layout: EtcdLayout, listing: Probed<Member[]>, use: EtcdUse): Replica[] {
  const members = listing.value ?? [];
  const replicas = members.flatMap((member) => memberReplica(context, layout, member, use, listing.probe) ?? []);
  if (replicas.length < members.length) {
    const name = `${layout.component}-${use}`;
    recordEtcdGap(context, name, `the certificate ${name}`, {
      cause: 'not every member declares an https address for it',
    });
  }
  return replicas;
}

async function certificateOf(
  context: ConnectedContext,
  layout: EtcdLayout,
  use: EtcdUse,
  node: string,
): Promise<PlannedCertificate> {
  const secret = layout.secretOf?.(use, node);
  const [source, trust] = await Promise.all([
    secret && probeOptInSecret(context, 'etcd', secret),
    layout.trust && probeCaBundle(context, layout.trust, { area: 'etcd' }),
  ]);
  return {
    ...SERVING_DEFAULTS,
    name: secret?.name ?? `${layout.component}-${use}`,
    // OpenShift's operator makes a revision for each new certificate.
    arrival: secret ? 'rollout' : 'reload',
    expected: secret
      ? {
          from: 'source',
          source: source ?? unreadSource({ location: qualifiedName(secret), name: secret.name }),
          copies: [],
          otherwise: 'none',
        }
      : { from: 'per-replica', origin: 'file' },
    renewer: { kind: 'distribution' },
    // While a member's mirror pod is away, its own certificate is unknown and not gone.
    dependsOn: secret ? [probeId({ kind: 'on-node', component: componentAt(layout, use), node })] : [],
    trust,
    serverNames: [undefined],
    remedies: layout.remedies(secret),
  };
}
