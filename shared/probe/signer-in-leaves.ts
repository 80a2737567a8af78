import type { ProbeContext } from '../discover/context.ts';
import { leadsTo } from '../input/signatures.ts';
import { casIn } from '../kube/resources/bundles.ts';
import type { Chain } from '../model/certificate.ts';
import type { Failure } from '../model/failure.ts';
import { trustedCas } from '../model/issuer-bundle.ts';
import { probeId } from '../model/probe.ts';
import type { Signer } from './issued-leaves.ts';
import { signerOf } from './signer-answers.ts';
import type { AreaRun } from './workload.ts';

const PLACE = { key: 'leaves', name: 'the sampled leaves', sampled: true };
const NOT_REACHED: Failure = {
  kind: 'no-route',
  cause: 'neither its servers nor a pod with one of its leaves answered',
};

/**
 * Where no server of a signing CA answers, the newest leaf under a trusted root stands in for all of them. Its CA is
 * remembered, since most checks take no sample. `chains` is absent if the last sample got no answer.
 */
export function standInForSigners(
  { memory, probes }: ProbeContext,
  { discoverer: { area } }: AreaRun,
  { workload: { namespace }, certificate: { id, planned, served }, signerRoute }: Signer,
  chains: readonly Chain[] | undefined,
): void {
  const { [id]: before, ...others } = memory.signersInLeaves ?? {};
  // Any pod can show a chain of its own making.
  const trusted = chains?.filter((chain) => leadsTo(chain, trustedCas(planned.trust) ?? []));
  const [newest] = trusted?.sort(([a], [b]) => b.notBefore - a.notBefore) ?? [];
  const pem =
    newest &&
    signerOf(planned, newest)
      ?.map((ca) => ca.pem)
      .join('\n');
  const isNews = newest && pem && pem !== before?.pem && newest[0].notBefore > (before?.notBefore ?? 0);
  const known = isNews ? { pem, notBefore: newest[0].notBefore, notAfter: newest[0].notAfter } : before;
  const kept = known && !signerRoute ? { ...others, [id]: known } : others;
  memory.signersInLeaves = Object.keys(kept).length > 0 ? kept : undefined;
  if (!known || signerRoute) return;

  const ref = { kind: 'balancer', certificate: planned.name, address: PLACE.name } as const;
  const failure = chains ? undefined : NOT_REACHED;
  probes.push({ ref, failure, area, namespace, optIn: true, parents: planned.dependsOn });
  const ownLeaf = { notBefore: known.notBefore, renewedBy: known.notAfter };
  const outcome = failure ? { failure } : { value: [{ chain: casIn(known.pem) as Chain, ownLeaf }] };
  served.push({ ...PLACE, answers: { probe: probeId(ref), ...outcome } });
}
