import {
  type ConnectedContext,
  type Gap,
  isConnected,
  recordGap,
  recordProbe,
  SKIPPED,
} from '../../discover/context.ts';
import { profileByVersion } from '../../discover/distributions/detect.ts';
import { PROFILES } from '../../discover/distributions/index.ts';
import { loopbackCertificate, planCertificate, planStoredOnly } from '../../discover/distributions/plan-certificate.ts';
import type { ComponentProfile } from '../../discover/distributions/profile.ts';
import type { Discoverer, PlannedCertificate, Replica, Workload } from '../../discover/workload.ts';
import { readPendingCsrs } from '../../kube/resources/csrs.ts';
import { readLease } from '../../kube/resources/leases.ts';
import { APISERVER } from '../../model/cluster.ts';
import type { ComponentSignals } from '../../model/observation.ts';
import { command, type Remedies, type Remedy, type RemedyTarget } from '../../model/remedy.ts';
import type { ControlPlaneSignals } from './facts.ts';
import { controlPlanePermissions, controlPlanePermissionsIn } from './permissions.ts';
import { listReplicas } from './replicas.ts';

/** The components that the distribution's profile describes. */
export const controlPlane: Discoverer = {
  name: 'control-plane',
  area: 'control-plane',
  kind: 'components',
  permissions: controlPlanePermissions,
  permissionsIn: controlPlanePermissionsIn,
  async discover(context) {
    // The kubeconfig's server shows its certificate also while the API cannot be read.
    const { lifetimes } = PROFILES[context.memory.profile?.name ?? 'generic'];
    if (!isConnected(context)) return { workloads: [], signals: Promise.resolve({ lifetimes }) };
    const { profile, cluster } = context;
    for (const gap of gapsOf(context)) recordGap(context, gap);
    const { cli } = profile;
    const approve = cli === 'oc' ? ['oc', 'adm', 'certificate', 'approve'] : ['kubectl', 'certificate', 'approve'];
    return {
      workloads: profile.components.map((component) => workloadOf(context, component)),
      signals: profile.csrs
        ? recordProbe(context, { ref: { kind: 'csrs' }, rules: ['csr-pending'] }, readPendingCsrs(cluster)).then(
            (csrs): ControlPlaneSignals => ({ csrs, lifetimes }),
          )
        : undefined,
      remedies: {
        'approve-csrs': [
          'Check that each comes from a node of yours, then approve it:',
          command`${cli} get csr`,
          command`${approve} NAME`,
        ],
      },
    };
  },
};

function gapsOf({ spec: { skip }, profile: { gaps, components } }: ConnectedContext): Gap[] {
  const stored = components.flatMap(({ certificates }) => certificates).filter(({ source }) => source);
  const rules = ['rotation-not-reflected' as const];
  if (skip.includes('secrets') && stored.length > 0)
    return [...gaps, { name: 'secrets', label: 'Secrets', ...SKIPPED, rules }];
  if (skip.includes('client-secrets') && stored.some(({ usage }) => usage === 'client'))
    return [
      ...gaps,
      {
        name: 'client-secrets',
        label: 'client certificates',
        ...SKIPPED,
        cause: 'the configuration skips their Secrets',
        rules,
      },
    ];
  return gaps;
}

async function workloadOf(context: ConnectedContext, component: ComponentProfile): Promise<Workload> {
  const listing = listReplicas(context, component);
  const signals = signalsOf(context, component, listing);
  const [replicas, certificates, ...storedOnly] = await Promise.all([
    listing,
    certificatesOf(context, component),
    ...(component.storedOnly ?? []).map((certificate) => planStoredOnly(context, certificate)),
  ]);
  return {
    component: component.name,
    membership: 'fixed',
    replicas,
    certificates: [...certificates, ...storedOnly.flat()],
    metrics: 'expected',
    hiddenMetricsPath: component.metricsPath,
    behindKubeconfigServer: component.behindKubeconfigServer,
    signals,
    remedies: { ...logRemedies(context, component), ...component.remedies },
  };
}

async function certificatesOf(context: ConnectedContext, component: ComponentProfile): Promise<PlannedCertificate[]> {
  const own = Promise.all(component.certificates.map((certificate) => planCertificate(context, certificate)));
  const named = await (component.assignNames?.(context, own) ?? own);
  // A name that k3s does not know makes it reissue its certificate, whichever profile the user chose.
  const mayBeK3s = context.profile.name === 'k3s' || profileByVersion(context.cluster.version, '') === 'k3s';
  return component.name === APISERVER && !mayBeK3s
    ? [...named, loopbackCertificate(component.remedies.restart)]
    : named;
}

async function signalsOf(
  context: ConnectedContext,
  component: ComponentProfile,
  replicas: Promise<Replica[]>,
): Promise<ComponentSignals> {
  const { name, readsAtStart } = component;
  const [lease, rollout] = await Promise.all([
    component.lease &&
      recordProbe(
        context,
        { ref: { kind: 'lease', component: name }, rules: ['leader-lost'] },
        readLease(context.cluster, component.lease),
      ),
    component.readRollout?.(context, replicas),
  ]);
  return { lease, readsAtStart, ...rollout };
}

function logRemedies({ profile: { cli } }: ConnectedContext, { pods, metricsPath }: ComponentProfile): Remedies {
  const provider = "It is in the provider's control-plane logs.";
  if (metricsPath) return { 'read-log': provider, 'read-last-log': provider };
  if (!pods) return {};
  const logs =
    (...flags: string[]) =>
    ({ replicas: [first] }: RemedyTarget): Remedy =>
      first?.node
        ? [command`${cli} -n ${pods.namespace} logs ${first.name} -c ${pods.container} ${flags}`]
        : [`It is on the host at ${first?.name}.`];
  return { 'read-log': logs('--tail=50'), 'read-last-log': logs('--previous', '--tail=50') };
}
