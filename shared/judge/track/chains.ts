import { type Certificate, type Chain, covers, shortFingerprint } from '../../model/certificate.ts';
import type { ChainRef } from '../../model/memory.ts';
import type { Observation } from '../../model/observation.ts';
import { intermediatesOf } from '../paths.ts';
import type { Identity } from './locations.ts';

/** The order of a chain, its root and any stray certificate in it make no difference to clients, so none counts. */
export function chainRefOf({ signers }: Observation, chain: Chain): ChainRef {
  const [{ sha256, serial, notBefore, notAfter }] = chain;
  const intermediates = intermediatesOf(signers, chain).map(shortFingerprint).sort();
  return { sha256, serial, notBefore, notAfter, intermediates };
}

/** Tells apart chains of one leaf. */
export function chainKey({ sha256, intermediates = [] }: ChainRef): string {
  return `${sha256}+${intermediates.join('+')}`;
}

export const CHAIN_IDENTITY: Identity<ChainRef> = { keyOf: chainKey, idOf: ({ sha256 }) => sha256 };

export function lacksIntermediates(held: ChainRef, current: ChainRef): boolean {
  const { intermediates } = held;
  return intermediates !== undefined && current.intermediates?.some((each) => !intermediates.includes(each)) === true;
}

/** Equal for leaves of the same names. */
export function namesKey({ subject, dnsNames }: Certificate): string {
  return JSON.stringify(dnsNames.length > 0 ? dnsNames.toSorted() : subject);
}

/** A public CA signs each renewal with any of its intermediates, so this does not compare issuers. */
export function isOlderForSameNames(leaf: Certificate, current: Certificate): boolean {
  return leaf.notBefore <= current.notBefore && namesKey(leaf) === namesKey(current);
}

/** As after a change of names. Every certificate may have `localhost`, so that name ties none to another. */
export function isOlderForSomeName(leaf: Certificate, current: Certificate, asked: readonly string[]): boolean {
  const names = [...current.dnsNames, ...asked.filter((name) => covers(current, name))];
  return leaf.notBefore <= current.notBefore && names.some((name) => !/^localhost\b/.test(name) && covers(leaf, name));
}
