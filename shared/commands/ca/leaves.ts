import type { Certificate } from '../../model/certificate.ts';
import { storedChains } from '../../model/entry.ts';
import { issuerOf } from './cas.ts';
import type { CaFacts, Sign } from './steps.ts';

/** What the certificates that are served, stored or rotawatch's own show. */
export function leafSigns({ facts, cas, client }: CaFacts): Sign[] {
  const signs: Sign[] = [];
  const look = (chain: readonly Certificate[], subject: string, replica: string | null, has: string): void => {
    const [issuer, [leaf]] = [issuerOf(chain, cas), chain];
    if (!issuer || !leaf) return;
    signs.push({ kind: 'concerned', what: 'certificate', key: leaf.sha256 });
    const cause = `${has} serial ${leaf.serial}, issued by the old CA.`;
    if (issuer === 'old')
      signs.push({
        kind: 'blocker',
        step: 'reissue',
        subject,
        replica,
        reason: 'issued-by-old-ca',
        serial: leaf.serial,
        cause,
      });
  };
  for (const { observation: group } of facts.certificates) {
    const { name, served } = group;
    for (const { location, chain } of storedChains(group))
      if (chain.value) look(chain.value, location, null, 'It holds');
    for (const { name: replica, sampled, answers } of served)
      for (const { chain } of answers.value ?? [])
        look(chain, name, sampled ? `a replica behind ${replica}` : replica, 'It serves');
  }
  if (client) look(client.chain, "rotawatch's credential", null, 'It is the client certificate with');
  return signs;
}
