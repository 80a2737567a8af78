import { readCertificates } from '../../input/certificates.ts';
import { readBounded } from '../../input/file.ts';
import { leadsTo } from '../../input/signatures.ts';
import type { Certificate } from '../../model/certificate.ts';
import { InputError, messageOf } from '../../model/errors.ts';
import { clip, listed, printable } from '../../model/text.ts';

/** The CAs of one rotation. */
export interface Cas {
  next: Certificate;
  old: Certificate[];
}

/** Without `old`, each cluster's kubeconfig says which they are. */
export type GivenCas = Pick<Cas, 'next'> & Partial<Cas>;

function readCaFile(path: string, flag: string): Certificate[] {
  const bytes = readBounded(path, `the file of ${flag}`);
  try {
    const all = readCertificates(bytes);
    // A root of X.509 version 1 cannot say that it is a CA.
    const leaf = all.find(({ isCa, subject, issuer }) => !isCa && subject !== issuer);
    if (leaf) throw new InputError(`"${clip(leaf.subject, 100)}" is not a CA; give the CA that issued it`);
    return all;
  } catch (error) {
    throw new InputError(`cannot use ${flag} ${printable(path)}: ${printable(messageOf(error))}.`);
  }
}

/** Either file may be the bundle of both CAs, if the other then tells them apart. */
export function readGivenCas(newPath: string, oldPath: string | undefined): GivenCas {
  const inNew = readCaFile(newPath, '--new');
  const inOld = oldPath === undefined ? undefined : readCaFile(oldPath, '--old');
  const [next, ...more] = inNew.length > 1 ? inNew.filter((ca) => !inOld?.some(isSame(ca))) : inNew;
  if (next && more.length > 0) {
    const names = listed([next, ...more].slice(0, 4).map(({ subject }) => `"${printable(clip(subject, 100))}"`));
    throw new InputError(`--new holds ${more.length + 1} CAs, such as ${names}. Give a file with the new one alone.`);
  }
  const old = next && inOld?.filter((ca) => !isSame(next)(ca));
  if (!next || old?.length === 0) throw new InputError('--new and --old hold the same CA.');
  return { next, old };
}

export const isSame =
  (ca: Certificate) =>
  ({ sha256 }: Certificate): boolean =>
    sha256 === ca.sha256;

/** A CA that was renewed with its key verifies all that the old one issued, and no handshake tells the two apart. */
export function keepsItsKey({ next, old }: Cas): boolean {
  return old.some(({ keyId, subject }) => keyId === next.keyId && subject === next.subject);
}

export interface Trusted {
  old: boolean;
  next: boolean;
}

/** By name and key, so that a cross-signed form counts as the CA itself. */
export function trustedIn(bundle: readonly Certificate[], cas: Cas): Trusted {
  const has = (ca: Certificate): boolean =>
    bundle.some(keepsItsKey(cas) ? isSame(ca) : ({ keyId, subject }) => keyId === ca.keyId && subject === ca.subject);
  return { old: cas.old.some(has), next: has(cas.next) };
}

/** The CA that a chain leads to. One that leads to both will outlive the old one. */
export function issuerOf(chain: readonly Certificate[], { next, old }: Cas): 'old' | 'next' | undefined {
  if (leadsTo(chain, [next])) return 'next';
  return leadsTo(chain, old) ? 'old' : undefined;
}
