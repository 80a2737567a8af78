import type { PublishedService } from '../../kube/resources/ingresses.ts';
import type { NamedService } from '../../kube/resources/named-services.ts';

/** The labels by which Zalando's and Crunchy's operators, and Patroni's own manifests, name a cluster of PostgreSQL. */
const CLUSTER_LABELS = ['cluster-name', 'spilo-cluster', 'postgres-operator.crunchydata.com/patroni'];

/** Patroni writes its leader's endpoints itself. That Service is given a selector for the pods that can be the leader. */
export function withPatroniSelector({ metadata, spec }: PublishedService): NamedService {
  const { name, namespace, annotations, labels = {} } = metadata;
  const isOfPatroni = !spec.selector && CLUSTER_LABELS.some((key) => key in labels);
  const selector = Object.entries(labels).filter(([key]) => key === 'application' || CLUSTER_LABELS.includes(key));
  return {
    metadata: { name, namespace, annotations },
    spec: isOfPatroni ? { ...spec, selector: Object.fromEntries(selector) } : spec,
  };
}
