import type { ConnectedContext } from '../discover/context.ts';
import { type Certificate, covers } from '../model/certificate.ts';
import { IN_CLUSTER_NAME } from '../model/cluster.ts';
import { isInferredFrom } from '../model/entry.ts';
import type { Failure } from '../model/failure.ts';
import { type ProbeRef, probeId } from '../model/probe.ts';
import { formatAddress } from '../net/address.ts';
import { storedFingerprints } from './remember.ts';
import { distinctAnswers, sample } from './sampling.ts';
import type { ProbedCertificate } from './workload.ts';

const SAMPLES_FOR_REPLICA = 3;
const USUAL_REPLICAS = 3;
const MOST_SAMPLES = 24;

const ENDS_TLS: Failure = {
  kind: 'no-route',
  code: 'server-ends-tls',
  cause: "the kubeconfig's server ends TLS itself or routes by name, so it does not show what the apiservers serve",
};

/** Where no apiserver can be reached, the kubeconfig's server stands in for all of them. */
export async function sampleBalancer(
  context: ConnectedContext,
  certificates: readonly ProbedCertificate[],
  replicas: number,
): Promise<void> {
  const { route, ca, address: at } = context.cluster.server;
  const address = formatAddress(at);
  const count = Math.min(MOST_SAMPLES, SAMPLES_FOR_REPLICA * Math.max(replicas, USUAL_REPLICAS));
  const sampled = await Promise.all(
    certificates.map(({ planned }) =>
      Promise.all(planned.serverNames.map((name) => sample(context, route, { name, ca }, count))),
    ),
  );

  const stored = new Set(certificates.flatMap(({ planned }) => storedFingerprints(planned)));
  const ofCluster = (leaf: Certificate): boolean => stored.has(leaf.sha256) || covers(leaf, IN_CLUSTER_NAME);
  // A balancer that ends TLS may well hold the cluster's named certificate, but not the one for the in-cluster name.
  const passesThrough = sampled
    .flat()
    .some(({ value }) => value?.some(({ chain }) => covers(chain[0], IN_CLUSTER_NAME)));
  certificates.forEach(({ planned, served }, index) => {
    const outcomes = sampled[index] ?? [];
    const own = new Set(storedFingerprints(planned));
    const answers = outcomes.flatMap(({ value = [] }) => {
      const reachesApiservers = passesThrough || value.some(({ chain }) => own.has(chain[0].sha256));
      // A name that the balancer sends elsewhere is answered by something that is no apiserver.
      return value.filter(({ chain: [leaf], serverName = '' }) => {
        const isDefault = passesThrough && !isInferredFrom(planned, 'name') && ofCluster(leaf);
        return reachesApiservers && (own.has(leaf.sha256) || covers(leaf, serverName) || isDefault);
      });
    });
    if (isInferredFrom(planned, 'name') && answers.length === 0) return;
    const ref: ProbeRef = { kind: 'balancer', certificate: planned.name, address };
    const failed = outcomes.find(({ failure }) => failure)?.failure;
    let failure = failed && { ...failed, kind: 'no-route' as Failure['kind'] };
    if (answers.length === 0) failure ??= ENDS_TLS;
    context.probes.push({
      ref,
      failure,
      parents: planned.dependsOn,
      rules: ['rotation-not-reflected', 'replicas-disagree'],
    });
    const outcome = failure ? { failure } : { value: distinctAnswers(answers) };
    served.push({ key: address, name: address, sampled: true, answers: { probe: probeId(ref), ...outcome } });
  });
}
