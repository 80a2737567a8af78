import type { ServerGroup } from '../../model/entry.ts';
import { issuerBundleOf } from '../../model/issuer-bundle.ts';
import { command, type Remedy, type Step, startingWith } from '../../model/remedy.ts';
import type { CertManagerRenewer } from '../../model/renewer.ts';
import type { Facts } from '../condition.ts';
import type { AdviceRequest } from '../remedies.ts';
import type { IssuerInUse } from '../trust/issuers.ts';
import { adviceRequest } from './stale.ts';

function renewCommand({ certificate: { namespace, name } }: CertManagerRenewer): Step {
  return command`cmctl renew -n ${namespace} ${name}`;
}

/** For a leaf whose issuer already has the next CA. */
export function renewLeafRemedy(facts: Facts, observation: ServerGroup): Remedy {
  const { renewer } = observation;
  if (renewer.kind !== 'cert-manager') return facts.advise('renew', adviceRequest({ observation }, []));
  return [
    `cert-manager reissues no certificate when its CA changes. Renew the Certificate ${renewer.certificate.name}, and see that its clients get the new ca.crt:`,
    renewCommand(renewer),
  ];
}

/** For a CA in use that has ended, or is about to. */
export function replaceCaRemedy(
  facts: Facts,
  { bundle, atIssuer, of }: Pick<IssuerInUse, 'bundle' | 'atIssuer' | 'of'>,
  request: AdviceRequest,
): Remedy {
  if (bundle && of.usage === 'signing') return facts.advise('renew-root', request);
  if (atIssuer) {
    const renewLeaf = renewLeafRemedy(facts, of);
    if (atIssuer.state === 'renewed') return startingWith('The successor of this CA exists already.', renewLeaf);
    if (atIssuer.state === 'unknown')
      return startingWith('If its issuer still has this CA, renew that first.', renewLeaf);
    return [
      'Renew the CA first, and wait until its Certificate is ready:',
      renewCommand(atIssuer.renewer),
      ...renewLeaf,
    ];
  }
  if (!bundle)
    return startingWith('Get a chain with a current intermediate from the CA.', facts.advise('renew', request));
  if (issuerBundleOf(of)?.from === 'service-ca')
    return [
      'The service CA operator rotates this CA halfway through its life. See what keeps it from doing so:',
      command`oc -n openshift-service-ca-operator logs deployment/service-ca-operator --tail=50`,
    ];
  return [
    'Make a new CA, add it to the bundle that clients trust, and then reissue the certificates that this one signed.',
  ];
}
