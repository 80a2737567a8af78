import { isIP, isIPv6 } from 'node:net';
import { domainToASCII } from 'node:url';
import { type Endpoint, type IngressClassSetting, STARTTLS_PROTOCOLS } from '../model/cluster.ts';
import { LIMITS } from '../model/limits.ts';
import { choice, fields, flag, matching, quoted, refuse, scalar, some, text } from './values.ts';

function hostName(given: string): string | undefined {
  const name = /^[^\s/:@?#%\\]{1,253}$/.test(given) ? domainToASCII(given) : '';
  // The URL standard would turn `10.1` or `010.0.0.1` into some other IPv4 address.
  if (isIP(name)) return name === given ? name : undefined;
  return /^[\w-]+(\.[\w-]+)*\.?$/.test(name) ? name : undefined;
}

/** `host:port`, from that or from an https URL. */
export function parseAddress(given: string): string {
  if (given.includes('@')) refuse('an address cannot hold a user name or a password');
  const [, scheme, rest = given.trim()] = /^(\w+):\/\/(.*?)\/?$/.exec(given.trim()) ?? [];
  if (scheme && scheme.toLowerCase() !== 'https') refuse(`${quoted(given)} does not use TLS: write host:port`);
  if (/[/?#]/.test(rest)) refuse(`${quoted(given)} has a path: write only host:port`);
  if (isIPv6(rest)) refuse(`${quoted(given)} needs brackets and a port, in quotes, such as "[2001:db8::1]:6443"`);
  const [, ipv6, name = '', port = scheme && '443'] = /^(?:\[([\da-f:.]+)\]|([^:]*))(?::(\d+))?$/i.exec(rest) ?? [];
  const host = ipv6 && isIPv6(ipv6) ? `[${ipv6.toLowerCase()}]` : hostName(name);
  if (!host) refuse(`${quoted(given)} is not an address: write host:port`);
  if (!port) refuse(`${quoted(given)} has no port: write it like ${host}:6443`);
  if (Number(port) < 1 || Number(port) > 65535) refuse(`the port of ${quoted(given)} is not from 1 to 65535`);
  return `${host}:${Number(port)}`;
}

const serverName = scalar({}, (given) => {
  if (isIP(given)) refuse('TLS cannot send an IP address as a server name: leave serverName out');
  return hostName(given)?.replace(/\.$/, '') ?? refuse(`${quoted(given)} is not a host name`);
});

const serviceName = matching(/^[a-z0-9][-a-z0-9]*\/[a-z0-9][-a-z0-9]*$/, 'a Service written as namespace/name');

const servicePort = scalar({}, (given): string | number => {
  if (!/^\d+$/.test(given))
    return /^[a-z0-9][-a-z0-9]{0,62}$/.test(given)
      ? given
      : refuse(`${quoted(given)} is neither the name nor the number of a port`);
  return Number(given) >= 1 && Number(given) <= 65535
    ? Number(given)
    : refuse(`${quoted(given)} is not from 1 to 65535`);
});

/** `ca` is still as it was written: a file or PEM text. */
export type WrittenEndpoint = Omit<Endpoint, 'ca'> & { ca?: string };

export const endpoint = fields({
  name: text(253).describe('What the certificate is called in results and notices.'),
  component: text(253).describe('What serves it, such as kube-apiserver.'),
  addresses: some(scalar({ examples: ['192.0.2.11:6443'] }, parseAddress), LIMITS.replicas)
    .optional()
    .describe('host:port of each replica.'),
  service: serviceName
    .optional()
    .describe('In place of addresses: namespace/name of the Service whose ready pods are the replicas.'),
  port: servicePort
    .optional()
    .describe("The Service's port, by name or number. It may be left out if there is only one."),
  serverName: serverName.optional().describe('The name to ask for in the handshake (SNI).'),
  secret: matching(/^[a-z0-9][-a-z0-9]*\/[a-z0-9][-a-z0-9.]*$/, 'a Secret written as namespace/name')
    .optional()
    .describe(
      'namespace/name of the Secret that the replicas should serve. Without it they are compared with each other.',
    ),
  key: matching(/^[-._a-zA-Z0-9]+$/, 'a key of a Secret')
    .optional()
    .describe('The key in that Secret. The default is tls.crt.'),
  arrival: choice(['reload', 'rollout'])
    .optional()
    .describe('How a new certificate gets there, which picks the grace window. The default is reload.'),
  shared: flag.optional().describe('false if each replica has a certificate of its own.'),
  ca: text(1024 * 1024)
    .optional()
    .describe('What its clients trust: a file, or PEM text.'),
  starttls: choice(STARTTLS_PROTOCOLS).optional().describe('The protocol in which TLS must first be asked for.'),
  proxyProtocol: flag.optional().describe('true to send a PROXY header first.'),
})
  .refine(({ addresses, service }) => addresses || service, {
    path: ['addresses'],
    message: 'an endpoint needs addresses or a service',
  })
  .refine(({ addresses, service }) => !addresses || !service, {
    path: ['service'],
    message: 'it takes the place of addresses: give only one of them',
  })
  .refine(({ port, service }) => !port || service, {
    path: ['port'],
    message: 'it needs a service beside it; an address has its own port',
  })
  .refine(({ key, secret }) => !key || secret, { path: ['key'], message: 'it needs a secret beside it' })
  .refine(({ shared, secret }) => shared !== false || !secret, {
    path: ['shared'],
    message: 'replicas that serve one secret share its certificate: leave one of the two out',
  })
  .transform(
    ({ secret, key = 'tls.crt', addresses, service, port, ...rest }): WrittenEndpoint => ({
      ...rest,
      ...(secret && { secret: { ...namespaced(secret), key } }),
      ...(service && { service: { ...namespaced(service), ...(port && { port }) } }),
      addresses: [...new Set(addresses)],
    }),
  );

export const ingressClass = fields({
  name: text(253).describe('The name of an IngressClass or a GatewayClass.'),
  service: serviceName.describe('namespace/name of the Service whose pods serve that class.'),
  port: servicePort
    .optional()
    .describe("For Ingresses, the Service's TLS port. The default is 443, https or websecure."),
  proxyProtocol: flag.optional().describe('Whether those pods expect a PROXY header.'),
}).transform(
  ({ service, port, ...rest }): IngressClassSetting => ({
    ...rest,
    service: { ...namespaced(service), ...(port && { port }) },
  }),
);

function namespaced(written: string): { namespace: string; name: string } {
  const [namespace = '', name = ''] = written.split('/');
  return { namespace, name };
}
