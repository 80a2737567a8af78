import type { Certificate } from '../../model/certificate.ts';
import { storedChains } from '../../model/entry.ts';
import type { Answer } from '../../model/observation.ts';
import { issuerOf } from './cas.ts';
import { cureOfStored } from './cures.ts';
import { blocker, type CaFacts, type Evidence } from './steps.ts';

/** What the certificates that are served, stored or rotawatch's own show. */
export function leafEvidence({ facts, cas, client }: CaFacts): Evidence[] {
  const evidence: Evidence[] = [];
  const addChain = (
    chain: readonly Certificate[],
    subject: string,
    replica: string | null,
    has: string,
    cure?: string,
  ): void => {
    const [issuer, [leaf]] = [issuerOf(chain, cas), chain];
    if (!issuer || !leaf) return;
    evidence.push({ kind: 'concerned', what: 'certificate', key: leaf.sha256 });
    const cause = `${has} serial ${leaf.serial}, issued by the old CA.`;
    if (issuer === 'old')
      evidence.push(blocker({ subject, replica, reason: 'issued-by-old-ca', serial: leaf.serial, cause, cure }));
  };
  for (const { observation: group } of facts.certificates) {
    const { name, served, renewer, usage } = group;
    if (usage === 'root') continue;
    for (const { location, chain } of storedChains(group))
      if (chain.value) addChain(chain.value, location, null, 'It holds', cureOfStored(chain.value[0], renewer));
    for (const { name: replica, sampled, answers } of served)
      for (const { chain, ownLeaf } of answers.value ?? []) {
        addChain(chain, name, sampled ? `a replica behind ${replica}` : replica, wordsFor(ownLeaf));
      }
  }
  if (client) addChain(client.chain, "rotawatch's credential", null, 'It is the client certificate with');
  return evidence;
}

function wordsFor(ownLeaf: Answer['ownLeaf']): string {
  if (!ownLeaf) return 'It serves';
  return ownLeaf.renewedBy === undefined ? 'It signs with' : 'When it made its own leaf, it signed with';
}
