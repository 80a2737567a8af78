import { expect, test } from '@jest/globals';
import { issuedSecrets, servingPorts } from '../../../shared/areas/workloads/secrets.ts';
import { managedCertificateSchema } from '../../../shared/kube/resources/cert-manager.ts';
import { namedServiceSchema } from '../../../shared/kube/resources/named-services.ts';
import { podSchema } from '../../../shared/kube/resources/pods.ts';

const MOUNT = { volumeMounts: [{ name: 'tls', mountPath: '/tls' }] };
const HTTPS = { name: 'https', port: 443, targetPort: 7000 };
const OUTSIDE = { dnsNames: ['shop.example.test'] };
const named = (name, containerPort = 7000) => ({ ports: [{ name, containerPort }] });
const probed = (scheme) => ({ readinessProbe: { httpGet: { port: 7000, scheme } } });
const aws = (key) => ({ annotations: { [`service.beta.kubernetes.io/aws-load-balancer-${key}`]: '*' } });

function portsOf({ ports = [HTTPS], container = {}, pod = {}, certificate = {}, service = {}, annotations = {} }) {
  const metadata = { name: 'web', namespace: 'shop', labels: { app: 'web' }, annotations };
  const services = [namedServiceSchema.parse({ metadata, spec: { selector: { app: 'web' }, ports, ...service } })];
  const spec = { secretName: 'web-tls', dnsNames: ['web.shop.svc'], ...certificate };
  const [secret] = issuedSecrets(
    [{ certificate: managedCertificateSchema.parse({ metadata, spec }), requests: [] }],
    services,
  );
  const volumes = [{ name: 'tls', secret: { secretName: 'web-tls' } }];
  const containers = [{ name: 'web', ...MOUNT, ...container }];
  return servingPorts(secret, podSchema.parse({ metadata, spec: { volumes, containers, ...pod } }), services);
}

test.each<[string, object]>([
  ['a Service port named https', {}],
  ['an appProtocol', { ports: [{ name: 'api', port: 7000, appProtocol: 'https' }] }],
  ['a container port named tls', { ports: [{ port: 7000 }], container: named('tls') }],
  ['an HTTPS probe on a port named http', { ports: [{ name: 'http', port: 7000 }], container: probed('HTTPS') }],
  ['port 443 with no name', { ports: [{ port: 443, targetPort: 7000 }] }],
  ["a StatefulSet's wildcard", { certificate: { dnsNames: ['*.web.shop.svc.cluster.local'] } }],
  ['a name outside the cluster', { certificate: OUTSIDE }],
  [
    'a pod behind no Service',
    { certificate: OUTSIDE, service: { selector: { app: 'other' } }, container: named('https') },
  ],
  [
    'a Secret that an init container converts',
    { pod: { initContainers: [{ name: 'keystore', ...MOUNT }], containers: [{ name: 'web', ...named('https') }] } },
  ],
])('%s is dialled', (_, layout) => {
  expect(portsOf(layout)).toEqual([7000]);
});

test.each<[string, object]>([
  ['a port that says nothing', { ports: [{ name: 'metrics', port: 7000 }] }],
  ['https that leads to a port named http', { container: named('http') }],
  ['https that leads to a port with an HTTP probe', { container: probed('HTTP') }],
  ['https and http that lead to one port', { ports: [HTTPS, { name: 'web', port: 80, targetPort: 7000 }] }],
  ['443 that leads to 8080', { ports: [{ port: 443, targetPort: 8080 }] }],
  ['an appProtocol that is plain', { ports: [{ ...HTTPS, appProtocol: 'kubernetes.io/h2c' }] }],
  ['UDP', { ports: [{ ...HTTPS, protocol: 'UDP' }] }],
  ['TLS that ends in a balancer', aws('ssl-cert')],
  ['a port that wants a PROXY header', aws('proxy-protocol')],
  ['MySQL', { ports: [{ name: 'tls', port: 3306 }] }],
  ['PostgreSQL on another port', { ports: [{ name: 'postgres-tls', port: 7000 }] }],
  ['a client certificate', { certificate: { usages: ['client auth'] } }],
  ['a CA', { certificate: { isCA: true, dnsNames: undefined, commonName: 'web' } }],
  ['a certificate for another Service', { certificate: { dnsNames: ['db.shop.svc'] } }],
  [
    "a proxy's own identity behind a balancer",
    { certificate: { dnsNames: ['web'] }, service: { type: 'LoadBalancer' } },
  ],
  ['a pod outside the Service', { service: { selector: { app: 'other' } }, container: named('https') }],
  ['an ExternalName', { service: { type: 'ExternalName' } }],
  [
    'a pod that takes only the CA',
    { container: { volumeMounts: [{ name: 'tls', mountPath: '/ca', subPath: 'ca.crt' }] } },
  ],
  [
    'the port of a container that lacks the Secret',
    {
      pod: {
        containers: [
          { name: 'web', ...MOUNT },
          { name: 'proxy', ...named('https') },
        ],
      },
    },
  ],
])('%s is not dialled', (_, layout) => {
  expect(portsOf(layout)).toEqual([]);
});
