import type { ConnectedContext } from '../../discover/context.ts';
import { listTenantPods } from '../../discover/tenant-pods.ts';
import { allOfKind, listTenantObjects } from '../../discover/tenants.ts';
import type { ClientCaSource } from '../../kube/resources/client-cas.ts';
import { asObjectName, isTrue } from '../../kube/resources/fields.ts';
import { publishedAddresses } from '../../kube/resources/ingresses.ts';
import { type IngressController, ingressControllerSchema } from '../../kube/resources/openshift-routes.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import type { ProbeId } from '../../model/probe.ts';
import { command, type Remedy } from '../../model/remedy.ts';
import type { Renewer } from '../../model/renewer.ts';
import { endsInBalancer } from './balancers.ts';
import { AREA, type Claim, IN_AREA } from './claim.ts';
import type { ProxyPort } from './proxy.ts';
import { httpsPortOf, listServices } from './services.ts';

export const OPERATOR_GROUP = 'operator.openshift.io';
/** The operator heeds no IngressController elsewhere. */
const OPERATOR_NAMESPACE = 'openshift-ingress-operator';
const NAMESPACE = 'openshift-ingress';

export interface Router extends ProxyPort {
  controller: IngressController;
}

/** OpenShift's routers, by the name of their IngressController. */
export function listRouters(context: ConnectedContext): Promise<Map<string, Router>> {
  return context.once('ingress/routers', async () => {
    const { items, dependsOn } = await listTenantObjects(context, {
      ...IN_AREA,
      ...allOfKind('IngressController', OPERATOR_GROUP),
      schema: ingressControllerSchema,
      mayBeAbsent: true,
      unfiltered: true,
    });
    const routers = await Promise.all(
      items
        .filter(({ metadata }) => metadata.namespace === OPERATOR_NAMESPACE)
        .map((controller) => routerOf(context, controller, dependsOn(OPERATOR_NAMESPACE))),
    );
    return new Map(routers.flatMap((router) => (router ? [[router.controller.metadata.name, router]] : [])));
  });
}

function variableIn({ spec }: Pod, name: string): string | undefined {
  return spec.containers.flatMap(({ env = [] }) => env).find((variable) => variable.name === name)?.value;
}

function httpsPortIn(pod: Pod): number {
  const ports = [...pod.spec.containers, ...(pod.spec.initContainers ?? [])].flatMap(({ ports = [] }) => ports);
  const named = ports.find(({ name }) => name === 'https')?.containerPort;
  return named ?? (Number(variableIn(pod, 'ROUTER_SERVICE_HTTPS_PORT')) || 443);
}

/** Without client TLS, the API still gives the field, with an empty name. */
function clientCasOf({ spec }: IngressController): ClientCaSource | undefined {
  const name = asObjectName(spec?.clientTLS?.clientCA?.name);
  return name ? { kind: 'ConfigMap', namespace: 'openshift-config', name, key: 'ca-bundle.pem' } : undefined;
}

async function routerOf(
  context: ConnectedContext,
  controller: IngressController,
  dependsOn: ProbeId[],
): Promise<Router | undefined> {
  const { metadata, spec, status } = controller;
  if (!status?.selector) return undefined;
  const name = `router-${metadata.name}`;
  const [pods, services] = await Promise.all([
    listTenantPods(context, AREA, NAMESPACE, { name, selector: status.selector }),
    listServices(context),
  ]);
  const service = services.named(NAMESPACE, name);
  const port = service && httpsPortOf(service);
  const [host] = port && !endsInBalancer(service, port) ? publishedAddresses(service) : [];
  return {
    controller,
    component: `${NAMESPACE}/${name}`,
    namespace: NAMESPACE,
    pods,
    portIn: httpsPortIn,
    published: port && host ? { host, port: port.port } : undefined,
    proxyProtocol: (pods.value ?? []).some((pod) => isTrue(variableIn(pod, 'ROUTER_USE_PROXY_PROTOCOL'))),
    defaultSecret: { namespace: NAMESPACE, name: spec?.defaultCertificate?.name ?? `router-certs-${metadata.name}` },
    clientCas: clientCasOf(controller),
    dependsOn: [...dependsOn, pods.probe],
  };
}

/**
 * For a default certificate that lacks its router's domain. It goes in a new Secret, because `create secret tls` refuses
 * a wrong key, which would freeze every Route, and because a new name rolls the routers out.
 */
export function coveringDomain({ owner, hosts: [wildcard], secret }: Claim, { kind }: Renewer): Remedy {
  const needs = `A router's default certificate must have the name ${wildcard}.`;
  if (kind === 'cert-manager')
    return [`${needs} Add it to dnsNames of the Certificate that issues the Secret ${secret?.name} in ${NAMESPACE}.`];
  const name = `${secret?.name}-wildcard`;
  const patch = JSON.stringify({ spec: { defaultCertificate: { name } } });
  return [
    `${needs} Get one that has it, with its intermediates in tls.crt. If its CA is private, first add that to the trustedCA of the cluster's Proxy. Then:`,
    command`oc -n ${NAMESPACE} create secret tls ${name} --cert=tls.crt --key=tls.key`,
    command`oc -n ${OPERATOR_NAMESPACE} patch ingresscontroller ${owner.name} --type=merge -p ${patch}`,
  ];
}
