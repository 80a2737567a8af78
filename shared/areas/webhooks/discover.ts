import { CERT_MANAGER_PERMISSIONS } from '../../discover/cert-manager.ts';
import { type ConnectedContext, type Gap, isConnected, recordGap, recordProbe } from '../../discover/context.ts';
import { OPT_INS } from '../../discover/opt-ins.ts';
import { READ } from '../../discover/permissions.ts';
import { reloadRemedy } from '../../discover/pod-remedies.ts';
import { certManagerRemedy, renewerOf, serviceCaRemedy } from '../../discover/renewals.ts';
import { routeToReportedHost } from '../../discover/routes.ts';
import { sharedService } from '../../discover/shared-services.ts';
import {
  listingAllPods,
  listTenantPods,
  neverUpdatedIn,
  POD_RULES,
  podPorts,
  podWorkload,
} from '../../discover/tenant-pods.ts';
import { namespaceFilter, optOutProbe, optsOut } from '../../discover/tenants.ts';
import { apiserverRunsHere } from '../../discover/this-machine.ts';
import type { Discoverer, PlannedCertificate, Workload } from '../../discover/workload.ts';
import { SERVING_DEFAULTS } from '../../discover/workload.ts';
import {
  hostOf,
  type NamedService,
  namedServiceSchema,
  serviceCaSecretOf,
} from '../../kube/resources/named-services.ts';
import { type Pod, podState } from '../../kube/resources/pods.ts';
import { qualifiedName } from '../../kube/resources/secrets.ts';
import { portOf, type ServicePort, selectorOf, targetPortIn } from '../../kube/resources/services.ts';
import { asOtherSources, type Expected, fromSource } from '../../model/entry.ts';
import type { Outcome } from '../../model/failure.ts';
import { type ProbeId, type ProbeRef, probeId } from '../../model/probe.ts';
import type { Remedies, Remedy } from '../../model/remedy.ts';
import { distinct } from '../../model/text.ts';
import { type Address, addressOf, formatAddress, isLoopback } from '../../net/address.ts';
import { failureOf, probeError } from '../../net/failure.ts';
import { CALL_METRICS_PERMISSION } from './call-metrics.ts';
import { CALLER_PERMISSIONS, type Caller, listCallers } from './callers.ts';
import type { CalledServer, UnavailableApi, WebhookSignals } from './facts.ts';
import { type Called, findFailingWebhooks } from './failed-calls.ts';
import { inspectAddress, inspectService } from './inspect.ts';
import { secretBehind, type WebhookSecret } from './secret.ts';
import { type CallerTrust, frontProxyRemedy, reachesBundle, storedTrustFault, trustsOf } from './trust.ts';

const area = 'webhooks';

/** The servers that the apiserver calls: admission and conversion webhooks, and aggregated APIs. */
export const webhooks: Discoverer = {
  name: area,
  area,
  kind: 'untrusted',
  async discover(context) {
    if (!isConnected(context)) return { workloads: [] };
    const found = await findWebhooks(context);
    return {
      workloads: found.flatMap(({ workload }) => workload ?? []),
      signals: Promise.resolve<WebhookSignals>({
        unavailableApis: found.flatMap(({ unavailable = [] }) => unavailable),
      }),
      async readCounters(seen): Promise<WebhookSignals> {
        const called = found.flatMap((each) => each.called ?? []);
        return { failingWebhooks: await findFailingWebhooks(context, called, seen) };
      },
    };
  },
  permissions: () => [
    ...CALLER_PERMISSIONS,
    CALL_METRICS_PERMISSION,
    {
      ...READ,
      resource: 'services',
      purpose: 'find the pods behind a webhook',
      exposes: 'the ports and selector of any Service',
      rules: POD_RULES,
    },
    listingAllPods('find the pods behind a webhook, and the Secret that they mount'),
    ...CERT_MANAGER_PERMISSIONS,
    OPT_INS['secrets-in'],
    OPT_INS['port-forward-in'],
  ],
};

/** What was found of one server. */
interface FoundWebhook {
  workload?: Workload;
  unavailable?: UnavailableApi[];
  /** Absent if it has opted out. */
  called?: Called;
}

/** All that call one Service's port, or one host and port. */
interface Target {
  component: string;
  /** Of its certificate: the host that the apiserver asks for, with any unusual port. */
  name: string;
  callers: Caller[];
  dependsOn: ProbeId[];
}

async function findWebhooks(context: ConnectedContext): Promise<FoundWebhook[]> {
  const { callers, dependsOn } = await listCallers(context);
  if (callers.length === 0) return [];
  const isWanted = await namespaceFilter(context);
  const byName = new Map<string, Caller[]>();
  for (const caller of callers) {
    const name = targetName(caller);
    if (caller.service && !isWanted(caller.service.namespace))
      context.probes.push({ ref: serviceRef(caller.service), skipped: 'namespace' });
    else if (name && !byName.get(name)?.push(caller)) byName.set(name, [caller]);
  }
  return Promise.all(
    [...byName].map(([name, own]) => {
      const { service, url = '' } = own[0] ?? {};
      const component = service ? `${qualifiedName(service)}${portSuffix(service)}` : name;
      const objects = [
        ...own.map((caller) => optOutProbe(caller.kind, caller)),
        ...(service ? [probeId(serviceRef(service)), optOutProbe('Service', service)] : []),
      ];
      const target = { name, component, callers: own, dependsOn: distinct([...dependsOn, ...objects]) };
      return service ? behindService(context, target, service) : atAddress(context, target, addressOf(new URL(url)));
    }),
  );
}

/** A URL's path and query are left out: they can hold a token. */
function targetName({ service, url = '' }: Caller): string | undefined {
  if (!service) return URL.canParse(url) ? formatAddress(addressOf(new URL(url))) : undefined;
  return `${hostOf(service)}${portSuffix(service)}`;
}

function serviceRef({ namespace, name, port = 443 }: NonNullable<Caller['service']>): ProbeRef {
  return { kind: 'object', type: 'Service', namespace, name, key: `port ${port}` };
}

function portSuffix({ port = 443 }: { port?: number }): string {
  return port === 443 ? '' : `:${port}`;
}

function notCovered(
  context: ConnectedContext,
  { component }: Target,
  why: Pick<Gap, 'cause' | 'code' | 'namespace'>,
): void {
  const label = `the webhook at ${component}`;
  recordGap(context, { name: `${area}/${component}`, label, ...why, area, rules: POD_RULES });
}

function calledAs(
  { component, dependsOn, callers }: Target,
  rest: Omit<CalledServer, 'component' | 'dependsOn'>,
): Called {
  return { server: { ...rest, component, dependsOn }, callers };
}

const SAMPLES = 4;

async function atAddress(context: ConnectedContext, target: Target, address: Address): Promise<FoundWebhook> {
  const { name } = target;
  const called = calledAs(target, { place: name, inspect: inspectAddress(address) });
  const { runByProvider } = context.profile;
  if (isLoopback(address.host) && (runByProvider || (await apiserverRunsHere(context)).value === false)) {
    notCovered(context, target, { cause: "it listens on the apiserver's own machine", code: 'provider-hides' });
    return { called };
  }
  const remedies = { renew: `Have whoever runs ${name} give it a new certificate.` };
  const certificates = certificatesOf(context, target, trustsOf(target.callers), {
    ...SERVING_DEFAULTS,
    serverNames: [address.host],
    expected: { from: 'none' },
    // For callers with no `caBundle`.
    trust: 'public',
    dependsOn: target.dependsOn,
    remedies,
  });
  const ref = { kind: 'at-address', component: name, address: name } as const;
  const replica = { ref, name, address: name, routes: [routeToReportedHost(context, address)] };
  return {
    workload: { component: name, membership: 'listed', replicas: [replica], certificates, samples: SAMPLES, remedies },
    called,
  };
}

async function behindService(
  context: ConnectedContext,
  target: Target,
  { namespace, name, port = 443 }: NonNullable<Caller['service']>,
): Promise<FoundWebhook> {
  const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/services/${encodeURIComponent(name)}`;
  // That a Service is missing has been seen, so the probe has succeeded. Uninstalled add-ons leave webhooks behind.
  const reading = sharedService(context, { namespace, name })
    .then((listed) => listed ?? context.cluster.api.get(path, namedServiceSchema))
    .catch((error: unknown) => {
      if (probeError(error).kind !== 'absent') throw error;
    });
  const ref = serviceRef({ namespace, name, port });
  const read = await recordProbe(context, { ref, area, namespace, rules: POD_RULES }, reading);
  const service = read.value || undefined;
  if (service && optsOut(context, 'Service', service.metadata)) return {};
  const server = {
    namespace,
    place: `the Service ${target.component}`,
    inspect: inspectService({ namespace, name, port }),
  };
  const withoutPods = (cause: string | undefined): FoundWebhook => {
    if (cause) notCovered(context, target, { cause, namespace });
    const unavailable = unavailableAmong(context, target, namespace, ['Give its server a new certificate.']);
    return { unavailable, called: calledAs(target, server) };
  };
  if (!service) return withoutPods(read.failure ? undefined : 'its Service does not exist');
  const backend = backendOf(service, port);
  if (backend.failure) return withoutPods(`its Service leads to no pod: ${backend.failure.cause}`);

  const { component } = target;
  const pods = await listTenantPods(context, area, namespace, { name, selector: backend.value.selector });
  const portIn = (pod: Pod): number | undefined => targetPortIn(pod, backend.value.port);
  const found = podWorkload(context, component, pods, portIn);
  if (pods.value && found.replicas.length === 0)
    notCovered(context, target, { cause: 'none of its pods is ready', namespace });
  const all = podPorts(pods.value ?? [], portIn);
  const ready = all.filter(({ pod }) => podState(pod) === 'serving');
  const servers = ready.length > 0 ? ready : all;

  const secret = await secretBehind(context, service, servers, isVerified(target));
  const { source, alternatives } = secret;
  const trusts = trustsOf(target.callers);
  const neverUpdated = neverUpdatedIn(servers, secret.name);
  const renew = renewRemedy(service, secret, trusts.length > 0);
  const refusing = trusts.find(({ bundle }) => source?.chain.value && !reachesBundle(source.chain.value, bundle));
  const reload = refusing
    ? `Restart nothing yet: the apiserver would refuse the new certificate, whose CA is not in ${refusing.bundle.location}. Add that CA first, and then make the pods load it.`
    : reloadRemedy(namespace, pods.value ?? [], neverUpdated);
  const remedies: Remedies = { renew, reload };
  const dependsOn = [...target.dependsOn, pods.probe];
  const use = { inUse: all.length > 0, dependsOn };
  const certificates = certificatesOf(context, target, trusts, {
    ...SERVING_DEFAULTS,
    serverNames: [hostOf(service.metadata)],
    expected: source ? fromSource(source) : { from: 'peers-once-agreed' },
    binding: { kind: 'inferred', from: 'mount', neverUpdated, otherSources: asOtherSources(alternatives) },
    renewer: source ? await renewerOf(context, { namespace, name: source.name }, use) : { kind: 'unknown' },
    dependsOn,
    remedies,
  });
  return {
    workload: { ...found, certificates, remedies },
    unavailable: unavailableAmong(context, target, namespace, renew),
    called: calledAs(target, { ...server, trustFault: storedTrustFault(trusts, source) }),
  };
}

function backendOf(service: NamedService, port: number): Outcome<{ selector: string; port: ServicePort }> {
  try {
    return { value: { selector: selectorOf(service), port: portOf(service, port) } };
  } catch (error) {
    return { failure: failureOf(error) };
  }
}

function renewRemedy(service: NamedService, { name, managed }: WebhookSecret, hasTrust: boolean): Remedy {
  if (managed) return certManagerRemedy(managed);
  if (name && name === serviceCaSecretOf(service)) return serviceCaRemedy(service, name);
  const { namespace } = service.metadata;
  if (name)
    return [
      `Put a new certificate for ${hostOf(service.metadata)} in its Secret, which seems to be ${namespace}/${name}. If its CA is new too, add that to the caBundle first.`,
    ];
  const stillWorks = hasTrust ? '' : ' The apiserver does not verify it, so the API works meanwhile.';
  return [
    `Its pods show no Secret, so they probably make their own certificate when they start. Replace them, one at a time.${stillWorks}`,
  ];
}

function isVerified({ callers }: Target): boolean {
  return callers.some(({ insecure }) => !insecure);
}

const MOST_BUNDLES = 8;

type Plan = Omit<PlannedCertificate, 'name'>;

/** A handshake verifies with one `caBundle`, so the server is asked once for each that differs. */
function certificatesOf(
  context: ConnectedContext,
  target: Target,
  [first, ...others]: readonly CallerTrust[],
  plan: Plan,
): PlannedCertificate[] {
  const trusting = (trust: CallerTrust | undefined): Pick<Plan, 'trust' | 'remedies'> => ({
    trust: trust ? { value: trust.bundle } : plan.trust,
    remedies: { ...plan.remedies, trust: trust?.remedy },
  });
  if (others.length >= MOST_BUNDLES) {
    const ref = { kind: 'gap', name: `bundles/${target.name}`, label: `all caBundles for ${target.name}` } as const;
    const cause = `its callers have more different ones than the limit of ${MOST_BUNDLES}`;
    context.probes.push({ ref, area, failure: { kind: 'broken', cause } });
  }
  const mustHaveName = isVerified(target);
  const further = new Map(
    others.slice(0, MOST_BUNDLES - 1).map((trust, index) => {
      const { kind, name } = trust.first;
      const isRepeat = others.slice(0, index).some((other) => other.first.kind === kind && other.first.name === name);
      return [`${target.name} for ${kind} ${name}${isRepeat ? ` (${index + 1})` : ''}`, trust];
    }),
  );
  // With no source each is an entry of its own, and one is enough to compare the pods.
  const expected: Expected = plan.expected.from === 'source' ? plan.expected : { from: 'none' };
  return [
    { ...plan, ...trusting(first), name: target.name, mustHaveName },
    ...[...further].map(([name, trust]) => ({ ...plan, ...trusting(trust), name, expected, mustHaveName: false })),
  ];
}

function unavailableAmong(
  { profile }: ConnectedContext,
  { name: certificate, component, callers, dependsOn }: Target,
  namespace: string,
  renew: Remedy,
): UnavailableApi[] {
  return callers.flatMap((caller) => {
    const { name, unavailable } = caller;
    if (!unavailable) return [];
    const remedies = {
      'client-refused': frontProxyRemedy(profile.name),
      'server-expired': renew,
      'server-untrusted': trustsOf([caller])[0]?.remedy ?? renew,
      other: [],
    };
    const [probe, remedy] = [optOutProbe(caller.kind, caller), remedies[unavailable.cause]];
    return { ...unavailable, name, namespace, component, certificate, probe, dependsOn, remedy };
  });
}
