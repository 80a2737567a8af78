import { timestamp } from '../mirror-pod.ts';
import { apply, type Cluster, pathOf } from '../objects.ts';
import { type Certificate, pem } from '../pki.ts';
import { defineKinds } from './kinds.ts';

const KEY = 'ca.crt';
const apiVersion = 'trust.cert-manager.io/v1alpha1';

/** Does trust-manager's part for a Bundle whose source is ConfigMap `cert-manager/NAME-source`. */
export async function createTrustBundle(
  cluster: Cluster,
  first: Certificate[],
  { name = 'company-cas', namespaces = ['shop', 'billing'] } = {},
) {
  await defineKinds(cluster, 'trust-manager');
  const source = { namespace: 'cert-manager', name: `${name}-source` };
  const matchExpressions = [{ key: 'kubernetes.io/metadata.name', operator: 'In', values: namespaces }];
  const bundle = await apply(cluster, {
    apiVersion,
    kind: 'Bundle',
    metadata: { name },
    spec: {
      sources: [{ configMap: { name: source.name, key: KEY } }],
      target: { configMap: { key: KEY }, namespaceSelector: { matchExpressions } },
    },
    status: { conditions: [{ type: 'Synced', status: 'True', reason: 'Synced', lastTransitionTime: timestamp() }] },
  });
  const marks = {
    labels: { 'trust.cert-manager.io/bundle': name },
    ownerReferences: [{ apiVersion, kind: 'Bundle', name, uid: bundle.metadata.uid, controller: true }],
  };
  const held = new Set<string>();
  let current = first;

  async function set(...cas: Certificate[]): Promise<void> {
    current = cas;
    const targets = namespaces.filter((each) => !held.has(each)).map((namespace) => ({ namespace, name, ...marks }));
    for (const metadata of [source, ...targets]) {
      await apply(cluster, { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { [KEY]: pem(...cas) } });
    }
  }

  await set(...first);
  return {
    name,
    path: pathOf(bundle),
    /** Writes the source, then the copy in each namespace that is not held. */
    set,
    hold: (namespace: string) => void held.add(namespace),
    release(): Promise<void> {
      held.clear();
      return set(...current);
    },
  };
}
