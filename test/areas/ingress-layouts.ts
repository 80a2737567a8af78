import type { Json } from '../lab/api.ts';

const ports = (named: Record<string, number>) =>
  Object.entries(named).map(([name, containerPort]) => ({ name, containerPort }));

/** How a controller is laid out, given the port on which its pods serve TLS and another that must not be dialled. */
export interface Layout {
  controller: string;
  service: string;
  pod(tls: number, other: number, className: string): Json;
  servicePorts(tls: number, other: number): Json[];
}

const BY_NAME = () => [
  { name: 'http', port: 80, targetPort: 'http' },
  { name: 'https', port: 443, targetPort: 'https' },
];

function nginx(tls: number, other: number, className: string, otherName = 'http') {
  const args = [
    '/nginx-ingress-controller',
    `--controller-class=k8s.io/${className}`,
    '--configmap=$(POD_NAMESPACE)/ingress-nginx-controller',
  ];
  return {
    containers: [
      { name: 'controller', image: 'mirror.test/controller', args, ports: ports({ [otherName]: other, https: tls }) },
    ],
  };
}

/** `CLASS` in a controller's name stands for the name of the class. */
export const LAYOUTS: Record<string, Layout> = {
  'ingress-nginx': {
    controller: 'k8s.io/CLASS',
    service: 'ingress-nginx-controller',
    pod: nginx,
    servicePorts: BY_NAME,
  },
  'ingress-nginx on host ports, whose only Service is its webhook': {
    controller: 'k8s.io/CLASS',
    service: 'rke2-ingress-nginx-controller-admission',
    pod: (tls, other, className) => nginx(tls, other, className, 'webhook'),
    servicePorts: () => [{ name: 'https-webhook', port: 443, targetPort: 'webhook' }],
  },
  Traefik: {
    controller: 'traefik.io/ingress-controller',
    service: 'traefik',
    pod: (websecure, web) => ({
      containers: [{ name: 'traefik', image: 'traefik:v3.7.1', ports: ports({ web, websecure }) }],
    }),
    servicePorts: () => [
      { name: 'web', port: 80, targetPort: 'web' },
      { name: 'websecure', port: 443, targetPort: 'websecure' },
    ],
  },
  HAProxy: {
    controller: 'haproxy.org/ingress-controller/CLASS',
    service: 'edge-kubernetes-ingress',
    pod: (https, http, className) => ({
      containers: [
        {
          name: 'kubernetes-ingress-controller',
          image: 'haproxytech/kubernetes-ingress:3.1',
          args: [`--ingress.class=${className}`, '--configmap', `${className}/edge-kubernetes-ingress`],
          ports: ports({ http, https }),
        },
      ],
    }),
    servicePorts: () => [...BY_NAME(), { name: 'quic', port: 443, protocol: 'UDP', targetPort: 9 }],
  },
  Contour: {
    controller: 'projectcontour.io/ingress-controller',
    service: 'envoy',
    pod: (https, http) => ({
      initContainers: [{ name: 'init', image: 'mirror.test/contour', args: ['bootstrap', '/config/envoy.json'] }],
      containers: [{ name: 'envoy', image: 'mirror.test/envoy', ports: ports({ http, https }) }],
    }),
    servicePorts: (tls, other) => [
      { name: 'http', port: 80, targetPort: other },
      { name: 'https', port: 443, targetPort: tls },
    ],
  },
};

export const UNKNOWN: Layout = {
  controller: 'example.test/gate',
  service: 'gate',
  pod: (secure, plain) => ({
    containers: [{ name: 'gate', image: 'mirror.test/gate', ports: ports({ plain, secure }) }],
  }),
  servicePorts: (tls, other) => [
    { name: 'plain', port: 80, targetPort: other },
    { name: 'secure', port: 443, targetPort: tls },
  ],
};

export function ingressOf(
  namespace: string,
  name: string,
  className: string | undefined,
  tls: Json[],
  more: Json = {},
): Json {
  const rules = tls.flatMap(({ hosts }) => hosts).map((host) => ({ host }));
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata: { namespace, name, annotations: more.annotations },
    spec: { ingressClassName: className, tls, rules, ...more.spec },
    status: more.address && { loadBalancer: { ingress: [{ ip: more.address }] } },
  };
}
