import { shortFingerprint } from '../../model/certificate.ts';
import type { Hazard, Loss } from '../../model/outlook.ts';
import { command, type Remedy } from '../../model/remedy.ts';
import type { Renewer } from '../../model/renewer.ts';
import { distinct, someOf } from '../../model/text.ts';
import { formatInstant } from '../../model/time.ts';
import { type EntryFacts, ownerOf } from './entry-facts.ts';

export function lossHazards({ entry, inUse, leaves }: EntryFacts): Hazard[] {
  const withLoss = inUse.flatMap((each) => {
    const loss = leaves?.[shortFingerprint(each.ref)]?.loss;
    return loss ? { ...each, loss } : [];
  });
  return withLoss.slice(0, 1).map(({ ref, seen, of, loss }): Hazard => {
    const old = inUse.filter((each) => each.ref.sha256 === loss.from.sha256);
    const holders = distinct(old.flatMap(({ replicas, stored }) => [...replicas, ...stored]));
    return {
      ...ownerOf(entry),
      risk: 'usage-lost',
      loss,
      isOldInUse: holders.length > 0,
      evidence: [
        `The serial ${ref.serial}${seen ? `, issued by "${seen.issuer}",` : ''} replaced ${loss.from.serial}, which ends at ${formatInstant(loss.from.notAfter)}.`,
        ...(holders.length > 0 ? [`The old certificate is still held by ${someOf(holders)}.`] : []),
      ],
      cure: cureFor(loss, of.observation.renewer),
    };
  });
}

function cureFor({ usages }: Loss, renewer: Renewer): Remedy {
  const cure =
    usages.length > 0
      ? 'If a client or a peer needs what was dropped, get a certificate that has it. That can take a private CA, since public ones no longer give client auth.'
      : 'If clients still ask for such a name, reissue the certificate with it.';
  if (renewer.kind !== 'cert-manager') return [cure];
  const { namespace, name } = renewer.certificate;
  return [
    `${cure} See what its Certificate asks for, and of which issuer:`,
    command`kubectl -n ${namespace} get certificates.cert-manager.io ${name} -o yaml`,
  ];
}
