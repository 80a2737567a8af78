import { isOptional } from '../../model/area.ts';
import { covers } from '../../model/certificate.ts';
import type { CertificateMemory, ChainRef } from '../../model/memory.ts';
import type { CertificateObservation, Observation } from '../../model/observation.ts';
import { byText } from '../../model/text.ts';
import { intermediatesOf } from '../trust/paths.ts';
import { type CertificateLocation, seenNow } from './certificate-locations.ts';
import { chainRefOf } from './chains.ts';

/** With no Secret to say which chain is current: the one that the replicas are moving to. */
export function inferExpectedChain(
  observation: Observation,
  { anyName, area }: CertificateObservation,
  all: readonly CertificateLocation[],
  before: CertificateMemory | undefined,
): ChainRef | undefined {
  // A controller's fallback certificate is often the newest, and is never the right one.
  const servesFallback = ({ answers }: CertificateLocation): boolean =>
    answers?.every(({ chain, serverName }) => serverName !== undefined && !covers(chain[0], serverName)) === true;
  const locations = anyName || !isOptional(area) ? all : all.filter((location) => !servesFallback(location));
  if (locations.length === 0 && all.length > 0) return undefined;
  const leaf = inferLeaf(locations, before);
  const chains = locations.flatMap(({ seen = [] }) => seen).filter(([{ sha256 }]) => sha256 === leaf?.sha256);
  // Of that leaf's chains, the one whose intermediates last longest. One with none is the worst.
  const ranked = chains.map((chain) => {
    const [issuer, ...above] = intermediatesOf(observation.signers, chain);
    return { chain, issuerEnd: issuer?.notAfter ?? 0, length: above.length };
  });
  const [best] = ranked.sort((a, b) => b.issuerEnd - a.issuerEnd || a.length - b.length);
  return best ? chainRefOf(observation, best.chain) : leaf;
}

/** One that has just appeared and was never in use before, else the one inferred so far, else the newest. */
function inferLeaf(
  locations: readonly CertificateLocation[],
  before: CertificateMemory | undefined,
): ChainRef | undefined {
  const seen = locations.flatMap((location) => location.held.filter((held) => seenNow(location, held)));
  const count = (sha256: string): number => seen.filter((held) => held.sha256 === sha256).length;
  // Dates can tie, and then a rotation that has stopped is more often near its start than its end.
  const newest = (candidates: readonly ChainRef[]): ChainRef | undefined =>
    candidates.toSorted(
      (a, b) =>
        b.notBefore - a.notBefore ||
        b.notAfter - a.notAfter ||
        count(a.sha256) - count(b.sha256) ||
        byText(a.sha256, b.sha256),
    )[0];

  const known = before?.current;
  // A new pod has gained nothing, and may be the first to have a newer certificate.
  const onNewPods = locations.flatMap(({ key, held }) => (before?.locations[key] ? [] : held));
  const gained = [
    ...locations.flatMap((location) => location.gained),
    ...onNewPods.filter(({ notBefore }) => known && notBefore > known.notBefore),
  ];
  const fresh = gained.filter(({ sha256 }) => sha256 !== known?.sha256 && !before?.superseded[sha256]);
  const stillHeld = locations.some(({ held }) => held.some(({ sha256 }) => sha256 === known?.sha256));
  return newest(fresh) ?? (stillHeld ? known : (newest(seen) ?? known));
}
