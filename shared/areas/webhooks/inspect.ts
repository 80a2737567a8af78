import { hostOf } from '../../kube/resources/named-services.ts';
import { qualifiedName } from '../../kube/resources/secrets.ts';
import { command, type Remedy, type Step } from '../../model/remedy.ts';
import { type Address, formatAddress } from '../../net/address.ts';
import type { Caller } from './callers.ts';

function showCertificate(address: string, serverName: string): Step {
  return command`echo | openssl s_client -connect ${address} -servername ${serverName} | openssl x509 -noout -dates -issuer`;
}

/** How a person can look at a webhook that rotawatch cannot reach. */
export function inspectService(service: NonNullable<Caller['service']>): Remedy {
  const { namespace, name, port = 443 } = service;
  return [
    `See that ${qualifiedName(service)} has endpoints, and read its log:`,
    command`kubectl -n ${namespace} describe service ${name}`,
    command`kubectl -n ${namespace} logs service/${name} --tail=50`,
    'To see the certificate that it serves, run these in two terminals:',
    command`kubectl -n ${namespace} port-forward service/${name} 8443:${String(port)}`,
    showCertificate('localhost:8443', hostOf(service)),
  ];
}

export function inspectAddress(address: Address): Remedy {
  return [
    "To see the certificate that it serves, run this where the apiserver's calls come from:",
    showCertificate(formatAddress(address), address.host),
  ];
}
