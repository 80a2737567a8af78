import { BlockList, isIP } from 'node:net';
import { isTrue } from '../../kube/resources/fields.ts';
import type { ControllerClass } from '../../kube/resources/ingresses.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import type { ObjectKey } from '../../kube/resources/secrets.ts';

/** What is particular to one ingress controller. Any other works too, if it publishes its Service's address. */
export interface Controller {
  /** What the name or the labels of its Services usually contain. */
  serviceWords: RegExp;
  /** Whether this pod is one of its proxies. */
  runsIn(pod: Pod): boolean;
  serves(wanted: ControllerClass, pod: Pod): boolean;
  /** It pools all certificates and picks by the names in them, whichever object referred to each. */
  picksByName?: boolean;
  /** The flag that names the ConfigMap of its settings, if that is not `--configmap`. */
  settingsFlag?: string;
  /** Whether those settings make it expect a PROXY header. */
  proxyProtocolIn?(settings: Record<string, string>, pod: Pod): boolean;
}

/** Images, commands and arguments of all its containers. */
function wordsOf({ spec }: Pod): string[] {
  return [...spec.containers, ...(spec.initContainers ?? [])].flatMap(({ image = '', command = [], args = [] }) => [
    image,
    ...command,
    ...args,
  ]);
}

function mentions(pod: Pod, pattern: RegExp): boolean {
  return wordsOf(pod).some((word) => pattern.test(word));
}

/** The value of `--name=value` or `--name value`, also with one dash, and `true` for a flag that has none. */
export function flagOf({ spec }: Pod, name: string): string | undefined {
  const words = spec.containers.flatMap(({ command = [], args = [] }) => [...command, ...args]);
  const index = words.findLastIndex((word) => word.toLowerCase().split('=')[0]?.replace(/^--/, '-') === `-${name}`);
  const [word, next] = [words[index], words[index + 1]];
  if (word?.includes('=')) return word.slice(word.indexOf('=') + 1);
  return word && (next === undefined || next.startsWith('-') ? 'true' : next);
}

function variableOf({ spec }: Pod, name: string): string | undefined {
  return spec.containers.flatMap(({ env = [] }) => env).find((variable) => variable.name === name)?.value;
}

export const INGRESS_NGINX: Controller = {
  serviceWords: /ingress-nginx|nginx-ingress/,
  runsIn: (pod) => mentions(pod, /^\/nginx-ingress-controller$|ingress-nginx\/controller/),
  serves: ({ name, controller }, pod) =>
    controller
      ? controller === (flagOf(pod, 'controller-class') ?? 'k8s.io/ingress-nginx')
      : name === (flagOf(pod, 'ingress-class') ?? 'nginx'),
  proxyProtocolIn: (settings) => isTrue(settings['use-proxy-protocol']),
};

/** F5's, which shares only its name with ingress-nginx. */
export const NGINX_INC: Controller = {
  serviceWords: /nginx-ingress/,
  runsIn: (pod) => mentions(pod, /nginx(-ic)?\/nginx(-plus)?-ingress[:@]|^--?nginx-(configmaps|plus)\b/),
  serves: ({ name, controller = 'nginx.org/ingress-controller' }, pod) =>
    controller === 'nginx.org/ingress-controller' && name === (flagOf(pod, 'ingress-class') ?? 'nginx'),
  settingsFlag: 'nginx-configmaps',
  proxyProtocolIn: (settings) => isTrue(settings['proxy-protocol']),
};

/** The chart `kong` runs the controller beside the proxy. The chart `ingress` runs them apart. */
const KONG: Controller = {
  serviceWords: /kong/,
  runsIn: (pod) => /\bssl\b/.test(variableOf(pod, 'KONG_PROXY_LISTEN') ?? ''),
  serves({ name, controller }, pod) {
    const own = variableOf(pod, 'CONTROLLER_INGRESS_CLASS');
    if (!controller) return name === (own ?? 'kong');
    return controller === 'ingress-controllers.konghq.com/kong' && name === (own ?? name);
  },
};

export const TRAEFIK: Controller = {
  serviceWords: /traefik/,
  runsIn: (pod) => mentions(pod, /(^|[/-])traefik[:@]|^--providers\.kubernetes/i),
  serves({ name, controller }, pod) {
    if (controller === 'traefik.io/gateway-controller') return true;
    const own = flagOf(pod, 'providers.kubernetesingress.ingressclass');
    if (!controller) return name === (own ?? 'traefik');
    return controller === 'traefik.io/ingress-controller' && name === (own ?? name);
  },
  picksByName: true,
};

/** Two projects of that name: haproxytech's and the community's. */
export const HAPROXY: Controller = {
  serviceWords: /haproxy|kubernetes-ingress/,
  runsIn: (pod) => mentions(pod, /haproxytech\/kubernetes-ingress|haproxy-ingress|haproxy-kubernetes-ingress/),
  serves({ name, controller }, pod) {
    const own = flagOf(pod, 'ingress.class') ?? flagOf(pod, 'ingress-class');
    if (!controller) return name === (own ?? 'haproxy');
    return /^haproxy(\.org|-ingress\.github\.io)\//.test(controller) && name === (own ?? name);
  },
  picksByName: true,
  // haproxytech's expects the header only from the networks listed. Whoever can dial a pod is usually in its network.
  proxyProtocolIn: (settings, pod) =>
    isTrue(settings['use-proxy-protocol']) || isInNetworks(pod.status?.podIP ?? '', settings['proxy-protocol'] ?? ''),
};

function isInNetworks(address: string, networks: string): boolean {
  const family = isIP(address) === 6 ? 'ipv6' : 'ipv4';
  const list = new BlockList();
  for (const network of networks.split(',')) {
    const [, base = '', bits] = /^\s*(.+)\/(\d+)\s*$/.exec(network) ?? [];
    const fits = isIP(base) !== 0 && isIP(base) === isIP(address) && Number(bits) <= (family === 'ipv6' ? 128 : 32);
    if (fits) list.addSubnet(base, Number(bits), family);
  }
  return list.check(address, family);
}

/** Its proxies are Envoy's pods, which Contour's own program prepares. */
export const CONTOUR: Controller = {
  serviceWords: /envoy|contour/,
  runsIn: (pod) => mentions(pod, /contour/) && mentions(pod, /^(bootstrap|shutdown-manager)$/),
  serves: ({ name, controller }) => (controller ? controller.startsWith('projectcontour.io/') : name === 'contour'),
};

export const CONTROLLERS: readonly Controller[] = [INGRESS_NGINX, NGINX_INC, KONG, TRAEFIK, HAPROXY, CONTOUR];

export function controllerIn(pod: Pod | undefined): Controller | undefined {
  return pod && CONTROLLERS.find((controller) => controller.runsIn(pod));
}

const CLOUD_CONTROLLERS =
  /^(ingress\.k8s\.aws|gateway\.k8s\.aws|application-networking\.k8s\.aws|eks\.amazonaws\.com|networking\.gke\.io|azure|alb\.networking\.azure\.io|oci\.oraclecloud\.com|ingress\.k8s\.alibabacloud)\/|^k8s\.io\/ingress-gce$/;
const CLOUD_CLASSES = ['alb', 'gce', 'gce-internal', 'azure/application-gateway'];

/** Its controller programs a cloud's balancer, and no pod serves its certificates. */
export function isCloudClass({ name, controller }: ControllerClass): boolean {
  return controller ? CLOUD_CONTROLLERS.test(controller) : CLOUD_CLASSES.includes(name);
}

/** The object that a flag names as `namespace/name`. Charts write the pod's own namespace as a variable. */
export function objectInFlag(pod: Pod, ownNamespace: string, flag: string): ObjectKey | undefined {
  const [, namespace, name] = /^(?:\$\(\w+\)|([-a-z0-9]+))\/([-.a-z0-9]+)$/.exec(flagOf(pod, flag) ?? '') ?? [];
  return name ? { namespace: namespace ?? ownNamespace, name } : undefined;
}
