import * as z from 'zod';
import { type ConnectedContext, recordProbe } from '../../discover/context.ts';
import { READ } from '../../discover/permissions.ts';
import { listTenantPods } from '../../discover/tenant-pods.ts';
import type { Permission } from '../../kube/permission.ts';
import { isTrue, strings } from '../../kube/resources/fields.ts';
import type { PublishedService } from '../../kube/resources/ingresses.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import { type ObjectKey, qualifiedName } from '../../kube/resources/secrets.ts';
import { probeError } from '../../net/failure.ts';
import { balancerSendsProxyHeader } from './balancers.ts';
import { AREA } from './claim.ts';
import { CONTOUR, controllerIn, flagOf, objectInFlag, TRAEFIK } from './controllers.ts';

/** A port that expects a PROXY header refuses a bare handshake, and any other port refuses the header. */
export async function expectsProxyHeader(
  context: ConnectedContext,
  service: PublishedService,
  pod: Pod,
): Promise<boolean> {
  const { namespace, name } = service.metadata;
  const setting = context.spec.ingressClasses?.find(
    (each) => each.service.namespace === namespace && each.service.name === name && each.proxyProtocol !== undefined,
  );
  if (setting) return setting.proxyProtocol === true;
  const controller = controllerIn(pod);
  // Traefik accepts a header where it is told to, and never demands one.
  if (controller === TRAEFIK) return false;
  const configMap = settingsOf(pod, namespace);
  const settings = configMap && (await probeSettings(context, configMap, namespace));
  if (settings) return controller?.proxyProtocolIn?.(settings, pod) === true;
  if (controller === CONTOUR) {
    const { value: neighbours = [] } = await listTenantPods(context, AREA, namespace);
    if (neighbours.some((each) => isTrue(flagOf(each, 'use-proxy-protocol')))) return true;
  }
  return balancerSendsProxyHeader(service);
}

/** The ConfigMap that says whether this pod expects the header. */
export function settingsOf(pod: Pod, namespace: string): ObjectKey | undefined {
  const { proxyProtocolIn, settingsFlag = 'configmap' } = controllerIn(pod) ?? {};
  return proxyProtocolIn && objectInFlag(pod, namespace, settingsFlag);
}

const configMapSchema = z.object({ data: strings });

/** A failure is that of the namespace whose pod named the ConfigMap. */
export function probeSettings(
  context: ConnectedContext,
  configMap: ObjectKey,
  owner: string,
): Promise<Record<string, string> | undefined> {
  const { namespace, name } = configMap;
  return context.once(`ingress/settings/${qualifiedName(configMap)}`, async () => {
    const reading = context.cluster.api.get(`/api/v1/namespaces/${namespace}/configmaps/${name}`, configMapSchema).then(
      ({ data = {} }) => data,
      (error: unknown) => (probeError(error).kind === 'absent' ? {} : Promise.reject(error)),
    );
    const ref = { kind: 'object', type: 'ConfigMap', namespace, name } as const;
    return (await recordProbe(context, { ref, area: AREA, namespace: owner, optIn: true }, reading)).value;
  });
}

/** As the controllers' own manifests and charts name them. */
const USUAL_NAMES = [
  'haproxy-ingress',
  'haproxy-kubernetes-ingress',
  'ingress-nginx-controller',
  'nginx-configuration',
  'rke2-ingress-nginx-controller',
];

export function readingSettings(found: readonly ObjectKey[]): Permission {
  return {
    ...READ,
    resource: 'configmaps',
    names: [...new Set([...USUAL_NAMES, ...found.map(({ name }) => name)])],
    purpose: 'know whether an ingress controller expects a PROXY header',
    exposes: 'the ConfigMaps of these names, in any namespace',
    rules: ['rotation-not-reflected', 'certificate-expired'],
  };
}
