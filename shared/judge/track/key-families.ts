import type { KeyFamily } from '../../model/certificate.ts';
import type { Memory } from '../../model/memory.ts';
import type { Answer, CertificateObservation, ServedChains } from '../../model/observation.ts';

/**
 * A socket can serve an RSA and an ECDSA certificate for one name. The one that the source does not hold is not
 * stale. It is followed as a certificate of its own, unless another one already follows it.
 */
export function splitByKeyFamily(
  certificates: readonly CertificateObservation[],
  earlier: Memory['certificates'],
): CertificateObservation[] {
  const split = certificates.map((certificate) => ({
    certificate,
    parts: certificate.served.map((served) => partsOf(certificate, served, earlier)),
  }));
  const followed = new Set(
    split.flatMap(({ parts }) => parts.flatMap(({ own }) => own.answers.value?.map(leafOf) ?? [])),
  );
  return split.flatMap(({ certificate, parts }) => {
    const main = { ...certificate, served: parts.map(({ own }) => own) };
    const id = `${certificate.id}/other-key-family`;
    const served = parts.flatMap(({ own, others }): ServedChains[] => {
      const value = others.filter((answer) => !followed.has(leafOf(answer)));
      if (value.length > 0) return [{ ...own, answers: { probe: own.answers.probe, value } }];
      return own.answers.failure ? [own] : [];
    });
    const family = served.find(({ answers }) => answers.value)?.answers.value?.[0]?.chain[0].keyFamily;
    const name = family ? `${certificate.name} (${family})` : earlier[id]?.name;
    if (name === undefined || served.length === 0) return [main];
    return [main, { ...certificate, id, name, remediesOf: certificate.id, source: undefined, copies: [], served }];
  });
}

const leafOf = ({ chain }: Answer): string => chain[0].sha256;
const familyOf = ({ chain }: Answer): KeyFamily => chain[0].keyFamily;

function partsOf(
  { id, source }: CertificateObservation,
  served: ServedChains,
  earlier: Memory['certificates'],
): { own: ServedChains; others: Answer[] } {
  const { value: answers = [], probe } = served.answers;
  const limited = answers.find(({ onlyFamily }) => onlyFamily);
  if (!limited) return { own: served, others: [] };
  const known = earlier[id];
  const wasCurrent = answers.find((answer) => leafOf(answer) === known?.current?.sha256);
  const usual = answers.find(({ onlyFamily }) => !onlyFamily) ?? limited;
  const family = source?.chain.value?.[0].keyFamily ?? familyOf(wasCurrent ?? usual);
  // What the source once held is stale, whatever its family.
  const wasSource = (answer: Answer): boolean =>
    source?.chain.value !== undefined && (answer === wasCurrent || known?.superseded[leafOf(answer)] !== undefined);
  const own = answers.filter((answer) => familyOf(answer) === family || wasSource(answer));
  if (own.length === 0) return { own: served, others: [] };
  return {
    own: { ...served, answers: { probe, value: own } },
    others: answers.filter((answer) => !own.includes(answer)),
  };
}
