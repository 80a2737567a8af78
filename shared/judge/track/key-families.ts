import type { KeyFamily } from '../../model/certificate.ts';
import { type CertificateEntry, declaredSource, type ServerGroup, sharingOf } from '../../model/entry.ts';
import type { CertificateMemory } from '../../model/memory.ts';
import type { Answer, ServedChains } from '../../model/observation.ts';
import type { EarlierEntries } from './entries.ts';

const leafOf = ({ chain }: Answer): string => chain[0].sha256;
const familyOf = ({ chain }: Answer): KeyFamily => chain[0].keyFamily;
const otherId = (id: string): string => `${id}/other-key-family`;

/**
 * A socket can serve an RSA and an ECDSA certificate for one name. The one that the source does not hold is not
 * stale. It is followed as an entry of its own, unless another entry already follows it.
 */
export function splitByKeyFamily(entries: readonly CertificateEntry[], earlier: EarlierEntries): CertificateEntry[] {
  const mayBeSplit = ({ id, served }: ServerGroup): boolean =>
    earlier.entryOf(otherId(id)) !== undefined ||
    served.some(({ answers }) => answers.value?.some(({ onlyFamily }) => onlyFamily));
  if (!entries.some(({ servers }) => servers.some(mayBeSplit))) return [...entries];

  const split = entries.map((entry) => ({
    entry,
    groups: entry.servers.map((group) => ({
      group,
      parts: group.served.map((served) => partsOf(group, served, earlier.entryOf(group.id))),
    })),
  }));
  const followed = new Set(
    split.flatMap(({ groups }) =>
      groups.flatMap(({ parts }) => parts.flatMap(({ own }) => own.answers.value?.map(leafOf) ?? [])),
    ),
  );

  return split.flatMap(({ entry, groups }) => {
    const own = groups.map(({ group, parts }) => ({ ...group, served: parts.map(({ own }) => own) }));
    const main = { ...entry, servers: own as CertificateEntry['servers'] };
    const others = groups.flatMap(({ group, parts }) => {
      const served = parts.flatMap(({ own, others }): ServedChains[] => {
        const value = others.filter((answer) => !followed.has(leafOf(answer)));
        if (value.length > 0) return [{ ...own, answers: { probe: own.answers.probe, value } }];
        return own.answers.failure ? [own] : [];
      });
      const [answer] = served.flatMap(({ answers }) => answers.value ?? []);
      const name = answer ? `${entry.name} (${familyOf(answer)})` : earlier.entryOf(otherId(group.id))?.name;
      return name !== undefined && served.length > 0 ? otherFamily(group, name, served) : [];
    });
    const [first, ...rest] = others;
    if (!first) return [main];
    const { id, name, component, area, namespace } = first;
    return [main, { id, name, component, area, namespace, servers: [first, ...rest] }];
  });
}

function otherFamily(group: ServerGroup, name: string, served: ServedChains[]): ServerGroup {
  return {
    ...group,
    id: otherId(group.id),
    name,
    foundAs: name,
    subject: group.subject === group.name ? name : `${name} on ${group.component}`,
    expected: group.expected.from === 'source' ? { from: sharingOf(group) } : group.expected,
    renewer: group.renewer.kind === 'cert-manager' ? { kind: 'unknown' } : group.renewer,
    served,
  };
}

function partsOf(
  group: ServerGroup,
  served: ServedChains,
  known: CertificateMemory | undefined,
): { own: ServedChains; others: Answer[] } {
  const { value: answers = [], probe } = served.answers;
  const limited = answers.find(({ onlyFamily }) => onlyFamily);
  if (!limited) return { own: served, others: [] };

  const source = declaredSource(group)?.chain.value;
  const wasCurrent = answers.find((answer) => leafOf(answer) === known?.current?.sha256);
  const usual = answers.find(({ onlyFamily }) => !onlyFamily) ?? limited;
  const family = source?.[0].keyFamily ?? familyOf(wasCurrent ?? usual);
  // What the source once held is stale, whatever its family.
  const wasSource = (answer: Answer): boolean =>
    (source ?? known?.source) !== undefined && (answer === wasCurrent || known?.clocks[leafOf(answer)] !== undefined);
  const own = answers.filter((answer) => familyOf(answer) === family || wasSource(answer));
  if (own.length === 0) return { own: served, others: [] };
  return {
    own: { ...served, answers: { probe, value: own } },
    others: answers.filter((answer) => !own.includes(answer)),
  };
}
