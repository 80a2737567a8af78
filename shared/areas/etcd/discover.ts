import { type ConnectedContext, isConnected, recordGap } from '../../discover/context.ts';
import { OPT_INS, probeOptInSecret } from '../../discover/opt-ins.ts';
import { READ, readingPods } from '../../discover/permissions.ts';
import { probeCaBundle, unreadSource } from '../../discover/stored.ts';
import type { Discoverer, PlannedCertificate, Replica, Workload } from '../../discover/workload.ts';
import type { Permission } from '../../kube/permission.ts';
import { qualifiedName } from '../../kube/resources/secrets.ts';
import { DECLARED } from '../../model/entry.ts';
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
      const members = await listMembers(context, layout);
      return permissionsOf(
        layout,
        members.value?.map(({ pod }) => pod.metadata.name),
      );
    });
    return (await Promise.all(named)).flat();
  },
};

function permissionsOf(layout: EtcdLayout, pods?: string[]): Permission[] {
  const { namespace, trust, secretOf } = layout;
  const permissions = [readingPods(namespace, 'find the members of etcd', ETCD_RULES)];
  if (pods?.length !== 0) {
    permissions.push({
      ...OPT_INS['port-forward-in'],
      tier: 'port-forward',
      namespace,
      names: pods,
      purpose: 'reach a member of etcd whose port is firewalled',
      exposes: `EVERY LOOPBACK PORT of the control-plane nodes${pods ? '' : `, and every port of each pod in ${namespace}`}`,
      rules: ETCD_RULES,
    });
  }
  if (trust) {
    permissions.push({
      ...READ,
      resource: 'configmaps',
      namespace: trust.namespace,
      names: [trust.name],
      purpose: 'verify the members of etcd against the CAs that their clients use',
      exposes: 'public CA certificates',
      rules: ['certificate-untrusted'],
    });
  }
  const caveat = `Where --secrets-in includes ${OPENSHIFT_ETCD_NAMESPACE}: the keys there can read and change all that etcd holds, which is more than cluster-admin.`;
  return secretOf ? [...permissions, { ...OPT_INS['secrets-in'], caveat }] : permissions;
}

function recordEtcdGap(context: ConnectedContext, name: string, label: string, cause: string): void {
  recordGap(context, { ref: { kind: 'gap', name: `etcd/${name}`, label }, area: 'etcd', rules: ETCD_RULES }, cause);
}

async function workloadsOf(context: ConnectedContext, layout: EtcdLayout): Promise<Workload[]> {
  const { component, namespace, secretOf } = layout;
  const listing = await listMembers(context, layout);
  if (listing.value?.length === 0) {
    const cause = `${namespace} has no pod of it; list members that run elsewhere under endpoints`;
    recordEtcdGap(context, component, `members of ${component}`, cause);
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
    recordEtcdGap(context, name, `the certificate ${name}`, 'not every member declares an https address for it');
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
    name: secret?.name ?? `${layout.component}-${use}`,
    usage: 'serving',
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
    binding: DECLARED,
    renewer: { kind: 'distribution' },
    // While a member's mirror pod is away, its own certificate is unknown and not gone.
    dependsOn: secret ? [probeId({ kind: 'on-node', component: componentAt(layout, use), node })] : [],
    trust,
    serverNames: [undefined],
    mustHaveName: false,
    staleSeverity: 'warning',
    remedies: layout.remedies(secret),
  };
}
