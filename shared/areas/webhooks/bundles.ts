import { readCertManager } from '../../discover/cert-manager.ts';
import {
  asksForServiceCa,
  findingBundles,
  probeSource,
  readingBundles,
  SERVICE_CA,
  SERVICE_CA_REMEDY,
} from '../../discover/config-map-bundles.ts';
import type { ConnectedContext } from '../../discover/context.ts';
import { currentIssue } from '../../discover/issued-requests.ts';
import { optOutProbe } from '../../discover/tenants.ts';
import type { Discoverer } from '../../discover/workload.ts';
import { casIn } from '../../kube/resources/bundles.ts';
import { qualifiedName } from '../../kube/resources/secrets.ts';
import { groupBy } from '../../model/group.ts';
import { API_PROBE, type ProbeId } from '../../model/probe.ts';
import { command } from '../../model/remedy.ts';
import type { BundleObservation, StoredBundle } from '../../model/trust.ts';
import { type Caller, listCallers } from './callers.ts';

const FROM_CERTIFICATE = 'cert-manager.io/inject-ca-from';
const FROM_SECRET = 'cert-manager.io/inject-ca-from-secret';
const INJECTOR_REMEDY = [
  "cert-manager's CA injector writes this caBundle. Read its log, in the namespace where it runs, and restart it if it is stuck:",
  command`kubectl -n cert-manager logs -l app.kubernetes.io/component=cainjector --tail=50`,
];

/** The `caBundle`s that a controller keeps in webhooks, CRDs and APIServices. The area's own discoverer lists those. */
export const injectedBundles: Discoverer = {
  name: 'injected-bundles',
  area: 'webhooks',
  kind: 'untrusted',
  permissions: (_, { cli }) => (cli === 'oc' ? readingBundles([SERVICE_CA]) : []),
  ...findingBundles(readInjected),
};

/** An injector gives all webhooks of one object the same bundle. Where they differ, the one with fewest CAs is taken. */
function copiesIn(callers: readonly Caller[], [probe = API_PROBE]: readonly ProbeId[]): StoredBundle[] {
  const copies = callers
    .toSorted((a, b) => b.cas.length - a.cas.length)
    .map(({ kind, name, cas, service, writtenAt }) => ({
      location: `the caBundle of ${kind} ${name}`,
      namespace: service?.namespace,
      optOutProbe: optOutProbe(kind, { name }),
      certificates: { probe, value: cas },
      writtenAt,
    }));
  return [...new Map(copies.map((copy) => [copy.location, copy])).values()];
}

async function readInjected(context: ConnectedContext): Promise<BundleObservation[]> {
  const { callers: all, dependsOn } = await listCallers(context);
  const callers = all.filter(({ insecure }) => !insecure);
  const common = { area: 'webhooks', copiesFoundBy: 'list', dependsOn } as const;
  const bundles: BundleObservation[] = [];

  const ofServiceCa = callers.filter(({ annotations }) => asksForServiceCa(annotations));
  if (ofServiceCa.length > 0 && context.profile.cli === 'oc') {
    bundles.push({
      ...common,
      id: 'webhooks/service-ca',
      name: 'service-ca in webhooks',
      component: 'service-ca',
      source: await probeSource(context, SERVICE_CA),
      copies: copiesIn(ofServiceCa, dependsOn),
      remedy: SERVICE_CA_REMEDY,
    });
  }

  for (const annotation of [FROM_CERTIFICATE, FROM_SECRET]) {
    for (const [from, own] of groupBy(callers, ({ annotations }) => annotations?.[annotation])) {
      if (from === undefined) continue;
      const source = annotation === FROM_CERTIFICATE ? await caOfCertificate(context, from) : undefined;
      bundles.push({
        ...common,
        id: `webhooks/${annotation}/${from}`,
        name: `the CA of ${from}`,
        component: 'cainjector',
        source,
        copies: copiesIn(own, dependsOn),
        // From 1.19 the injector keeps the CAs that a bundle had, until they expire.
        copiesMayKeep: true,
        remedy: INJECTOR_REMEDY,
      });
    }
  }
  return bundles;
}

/** The Secret's `ca.crt`, from the request that cert-manager wrote it from. */
async function caOfCertificate(context: ConnectedContext, from: string): Promise<StoredBundle | undefined> {
  const [namespace = ''] = from.split('/');
  const { inNamespace, requestProbes, failureIn } = await readCertManager(context);
  const location = `Certificate ${from}`;
  const managed = inNamespace(namespace).find(({ certificate }) => qualifiedName(certificate.metadata) === from);
  const issued = managed && currentIssue(managed);
  const ca = issued?.request.status?.ca;
  const failed = failureIn(namespace);
  if (!ca) return failed && { location, certificates: failed };
  const probe = requestProbes(namespace).at(-1) ?? API_PROBE;
  return {
    location,
    certificates: { probe, value: casIn(Buffer.from(ca, 'base64').toString()) },
    writtenAt: issued.at,
  };
}
