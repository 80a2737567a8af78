import * as z from 'zod';
import type { ConnectedContext } from '../../discover/context.ts';
import { optOutProbe } from '../../discover/tenants.ts';
import { isTrue } from '../../kube/resources/fields.ts';
import { type ControllerClass, type Ingress, publishedAddresses } from '../../kube/resources/ingresses.ts';
import { ALB_PREFIX, balancerPortsOf, GKE_HTTPS_RULE, isElbName, isOfCloudBalancer } from '../ingress/balancers.ts';
import { listClasses } from '../ingress/classes.ts';
import { classNameOf, INGRESS_GROUP, isAnnotated, listIngresses, ruleHosts } from '../ingress/ingresses.ts';
import { httpsPortOf, listServices, type Services, tcpPorts } from '../ingress/services.ts';
import { type ClassCertificates, certificatesOfClass } from './class-parameters.ts';
import { arnsIn, type Frontend, type Host, IN_AREA } from './frontend.ts';

type Ask = Pick<Frontend, 'port' | 'listener' | 'hosts' | 'takesEveryName' | 'named' | 'dependsOn'>;

const HTTPS = 443;

/** The Ingresses of a cloud's controller, and those of a proxy whose Service's balancer ends TLS. */
export async function ingressFrontends(context: ConnectedContext): Promise<Frontend[]> {
  const { items, dependsOn } = await listIngresses(context, IN_AREA);
  if (items.length === 0) return [];
  const [classes, services] = await Promise.all([
    listClasses(context, 'IngressClass', INGRESS_GROUP, IN_AREA),
    listServices(context, IN_AREA),
  ]);
  const finding = items.map(async (ingress) => {
    const className = classNameOf(ingress, classes);
    const wanted = className === undefined ? undefined : classes.named(className);
    const hasOwnPods = context.spec.ingressClasses?.some(({ name }) => name === className);
    let asks: Ask[];
    if (hasOwnPods || !isOfCloudBalancer(ingress, wanted, services)) asks = behindService(ingress, services);
    else if (isOfAws(ingress, wanted)) asks = ofAlb(ingress, await certificatesOfClass(context, wanted));
    else asks = ofOtherCloud(ingress);

    const { metadata: owner } = ingress;
    const probes = [optOutProbe('Ingress', owner), ...dependsOn(owner.namespace), ...classes.dependsOn];
    // After an ALB's name may come that of an NLB in front of it, which ends no TLS.
    const [address] = publishedAddresses(ingress);
    return asks.map(
      (ask): Frontend => ({ ...ask, type: 'Ingress', owner, address, dependsOn: [...probes, ...ask.dependsOn] }),
    );
  });
  return (await Promise.all(finding)).flat();
}

function isOfAws(ingress: Ingress, wanted: ControllerClass | undefined): boolean {
  if (wanted?.controller) return /^(ingress\.k8s\.aws|eks\.amazonaws\.com)\//.test(wanted.controller);
  return wanted?.name === 'alb' || publishedAddresses(ingress).some(isElbName);
}

function tlsHosts({ spec }: Ingress): string[] {
  return spec.tls?.flatMap(({ hosts = [] }) => hosts) ?? [];
}

function hostsOf(names: readonly string[], needsTls: (name: string) => boolean): Host[] {
  return [...new Set(names)].map((name) => ({ name, tls: needsTls(name) ? 'required' : 'optional' }));
}

const EXTERNAL_DNS = 'external-dns.alpha.kubernetes.io';

/** Whether it tells external-dns not to point its hosts at the balancer. */
function isBehindCdn({ metadata: { annotations } }: Ingress): boolean {
  const isOfCloudFront = /\.cloudfront\.net\.?$/.test(annotations[`${EXTERNAL_DNS}/target`] ?? '');
  return isOfCloudFront || annotations[`${EXTERNAL_DNS}/ingress-hostname-source`] === 'annotation-only';
}

const listenPorts = z.array(z.object({ HTTPS: z.number().int().min(1).max(65535).optional() }));

/** Nothing for an annotation that the controller refuses as well. */
function httpsPortsIn(annotation: string): number[] | undefined {
  try {
    return [...new Set(listenPorts.parse(JSON.parse(annotation)).flatMap((each) => each.HTTPS ?? []))];
  } catch {
    return undefined;
  }
}

/** As the AWS Load Balancer Controller decides: without `listen-ports`, a certificate opens 443, and `spec.tls` does not. */
function ofAlb(ingress: Ingress, { arns, dependsOn }: ClassCertificates): Ask[] {
  const annotation = (name: string): string | undefined => ingress.metadata.annotations[`${ALB_PREFIX}/${name}`];
  const own = arnsIn(annotation('certificate-arn'));
  const named = arns === 'unread' ? [] : arns.length > 0 ? arns : own;
  const routed = new Set(ruleHosts(ingress));
  const takesEveryName = routed.size === 0 || ingress.spec.rules?.some(({ host }) => !host);
  const isVisited = (name: string): boolean => !isBehindCdn(ingress) && (routed.size === 0 || routed.has(name));
  const ask = (port: number, listener: Ask['listener']): Ask => {
    const hosts = hostsOf([...routed, ...tlsHosts(ingress)], (name) => listener !== 'possible' && isVisited(name));
    return { port, listener, hosts, takesEveryName, named, dependsOn };
  };
  const given = annotation('listen-ports');
  // While the controller refuses an edit, the balancer stays as it was.
  if (given !== undefined) return httpsPortsIn(given)?.map((port) => ask(port, 'required')) ?? [ask(HTTPS, 'possible')];
  if (named.length > 0 || own.length > 0) return [ask(HTTPS, 'required')];
  if (isTrue(annotation('create-acm-cert'))) return [ask(HTTPS, 'declared')];
  return arns === 'unread' ? [ask(HTTPS, 'possible')] : [];
}

/** The annotations by which GKE, Azure's Application Gateway and Oracle take a certificate from outside the cluster. */
const CLOUD_CERTIFICATE = /\/(pre-shared-cert|managed-certificates|appgw-ssl-certificate|certificate-ocid)$/;

function ofOtherCloud(ingress: Ingress): Ask[] {
  const keys = Object.keys(ingress.metadata.annotations);
  const hasCloudCertificate = keys.some((key) => CLOUD_CERTIFICATE.test(key));
  if (!hasCloudCertificate && !ingress.spec.tls?.length && !keys.includes(GKE_HTTPS_RULE)) return [];
  const listed = new Set(tlsHosts(ingress));
  const names = hasCloudCertificate || listed.size === 0 ? [...ruleHosts(ingress), ...listed] : [...listed];
  return [{ port: HTTPS, listener: 'declared', hosts: hostsOf(names, () => true), named: [], dependsOn: [] }];
}

/** Such an Ingress seldom has `spec.tls`, since the certificate is on the Service. */
function behindService(ingress: Ingress, services: Services): Ask[] {
  for (const service of services.at(publishedAddresses(ingress))) {
    const [https, secure] = [httpsPortOf(service), balancerPortsOf(service)];
    if (!https || !secure.includes(https)) continue;
    // In ingress-nginx's manifest for AWS, port 80 leads to a server that only redirects.
    const servesPlainHttp = tcpPorts(service).some(
      (each) => each.port === 80 && each.targetPort !== 'tohttps' && !secure.includes(each),
    );
    const onlyHttps = !servesPlainHttp || isAnnotated(ingress, '/force-ssl-redirect');
    const listed = new Set(tlsHosts(ingress));
    const hosts = hostsOf(ruleHosts(ingress), (name) => !isBehindCdn(ingress) && (onlyHttps || listed.has(name)));
    const dependsOn = services.dependsOn(service.metadata.namespace);
    return hosts.length > 0 ? [{ port: https.port, listener: 'declared', hosts, named: [], dependsOn }] : [];
  }
  return [];
}
