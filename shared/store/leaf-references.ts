/*
 * A stored state has each leaf's facts in the view's `leaves`. Every other record of that leaf refers to them, and keeps
 * only the fields that cannot be derived. Whatever is not named here is stored as it is.
 *
 * What a `derive…` function gives is part of format 4. A change to it would change what stored states mean.
 */
import type { CertificateMemory } from '../model/memory.ts';
import type { EntryOutlook } from '../model/outlook.ts';
import type { CertificateResult, LeafResult, ServedResult } from '../model/result.ts';
import type { ClusterState } from '../model/state.ts';
import { isSameJson, withoutUndefined } from '../model/stored-json.ts';

type Fields = Record<string, unknown>;
/** A field that it gives as undefined is never derived, and only keeps its place in the order of the fields. */
type Derive = (leaf: LeafResult) => Fields;
/** Takes the derived fields out of a record, or puts them back. `fingerprint` is for one that has no `sha256`. */
type Convert = <T extends object>(record: T, derive: Derive, fingerprint?: string) => T;

/**
 * A position in a list would be shorter, but one new leaf would then change every part of a large state. Two leaves that
 * start alike do no harm, since a record keeps each field that differs from the derived one.
 */
const referenceTo = (fingerprint: string): string => fingerprint.slice(0, 8);

/** A copy of the state, as it is stored. */
export function withLeafReferences(given: ClusterState): ClusterState {
  const state = withoutUndefined(given);
  const leaves = leavesOf(state);
  convertState(state, <T extends object>(record: T, derive: Derive, fingerprint?: string) => {
    const fields = record as Fields;
    const $leaf = referenceTo(fingerprint ?? String(fields.sha256));
    const leaf = leaves.get($leaf);
    const derived = leaf && derive(leaf);
    if (!derived || Object.keys(derived).some((key) => fields[key] === undefined)) return record;
    const own = Object.entries(fields).filter(([key, value]) => !isSameJson(value, derived[key]));
    return { $leaf, ...Object.fromEntries(own) } as T;
  });
  return state;
}

/** Changes freshly parsed JSON in place. Throws if a reference leads nowhere. */
export function resolveLeafReferences(state: ClusterState): ClusterState {
  const leaves = leavesOf(state);
  convertState(state, <T extends object>(record: T, derive: Derive) => {
    const own = record as Fields;
    if (own.$leaf === undefined) return record;
    const leaf = leaves.get(own.$leaf as string);
    if (!leaf) throw new SyntaxError('a state refers to a certificate that it lacks');
    const whole = derive(leaf);
    for (const key in own) if (key !== '$leaf') whole[key] = own[key];
    return whole as T;
  });
  return state;
}

const resultsOf = ({ view }: ClusterState): CertificateResult[] => [
  ...view.certificates,
  ...(view.internalCertificates ?? []),
];

function leavesOf(state: ClusterState): Map<string, LeafResult> {
  const leaves = new Map<string, LeafResult>();
  for (const certificate of resultsOf(state)) {
    for (const leaf of certificate.leaves ?? []) leaves.set(referenceTo(leaf.sha256), leaf);
  }
  return leaves;
}

const deriveExpected: Derive = ({ serial, sha256, notBefore, notAfter }) => ({ serial, sha256, notBefore, notAfter });

const deriveCopy: Derive = ({ serial, sha256, notBefore, notAfter }) => ({
  location: undefined,
  serial,
  sha256,
  notBefore,
  notAfter,
  stale: false,
});

/** Replicas mostly differ only in their names, so each also derives fields from the one before it. */
function deriveServed({ serial, sha256, notBefore, notAfter }: LeafResult, previous?: ServedResult): Fields {
  const derived: Fields = { replica: undefined, serial, sha256, notBefore, notAfter, stale: false };
  if (previous?.schedule) derived.schedule = previous.schedule;
  if (previous?.negotiated) derived.negotiated = previous.negotiated;
  return derived;
}

const deriveRef: Derive = ({ sha256, serial, notBefore, notAfter }) => ({
  sha256,
  serial,
  notBefore: Date.parse(notBefore),
  notAfter: Date.parse(notAfter),
});

const derivePurposes: Derive = ({ usages, names }) => ({ usages, names });

const IP_ADDRESS = /^[\d.]+$|:/;

const deriveCached: Derive = (leaf) => ({
  sha256: leaf.sha256,
  serial: leaf.serial,
  notBefore: Date.parse(leaf.notBefore),
  notAfter: Date.parse(leaf.notAfter),
  subject: leaf.subject,
  issuer: leaf.issuer,
  dnsNames: leaf.names.filter((name) => !IP_ADDRESS.test(name)),
  ipAddresses: leaf.names.filter((name) => IP_ADDRESS.test(name)),
  isCa: false,
  keyId: leaf.keySha256,
  keyFamily: leaf.keyType.split(' ')[0],
  keyType: leaf.keyType,
  usages: leaf.usages,
  signatureAlgorithm: leaf.signatureAlgorithm,
});

function convertState(state: ClusterState, convert: Convert): void {
  for (const certificate of resultsOf(state)) convertResult(certificate, convert);
  for (const entry of state.outlook?.entries ?? []) convertOutlook(entry, convert);
  for (const certificate of Object.values(state.memory?.certificates ?? {})) convertMemory(certificate, convert);
  const cached = state.observer?.handshakes?.certificates ?? {};
  for (const [fingerprint, one] of Object.entries(cached)) cached[fingerprint] = convert(one, deriveCached);
}

function convertResult(certificate: CertificateResult, convert: Convert): void {
  certificate.expected &&= convert(certificate.expected, deriveExpected);
  certificate.copies &&= certificate.copies.map((copy) => convert(copy, deriveCopy));
  let previous: ServedResult | undefined;
  const derive: Derive = (leaf) => deriveServed(leaf, previous);
  certificate.served &&= certificate.served.map((served) => {
    const converted = convert(served, derive);
    // Of the two, the one that is whole.
    previous = '$leaf' in served ? converted : served;
    return converted;
  });
}

function convertMemory(certificate: CertificateMemory, convert: Convert): void {
  certificate.current &&= convert(certificate.current, deriveRef);
  for (const { locations } of Object.values(certificate.servers ?? {})) {
    for (const location of Object.values(locations))
      location.held = location.held.map((one) => convert(one, deriveRef));
  }
}

function convertOutlook({ leaves = {}, hazards = [] }: EntryOutlook, convert: Convert): void {
  for (const [fingerprint, one] of Object.entries(leaves))
    leaves[fingerprint] = convert(one, derivePurposes, fingerprint);
  for (const hazard of hazards) {
    if ('leaves' in hazard) hazard.leaves = hazard.leaves.map((one) => convert(one, deriveRef));
    if ('leaf' in hazard) hazard.leaf &&= convert(hazard.leaf, deriveRef);
  }
}
