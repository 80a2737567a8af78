import { accessOpener, checkCluster, clusterSpec } from '../../dist/index.js';

/** The built library's whole check, with its state kept in memory. */
export default async function check({ kubeconfig, full }) {
  const spec = clusterSpec({ name: 'bench', source: { type: 'kubeconfig', path: kubeconfig }, cover: [] });
  const openAccess = accessOpener({ allowLocal: true });
  let stored;
  const store = {
    load: async () => stored,
    silences: async () => [],
    async commit({ head, state = stored.state }) {
      stored = { head, state };
      return 'committed';
    },
  };
  return async () => (await checkCluster(spec, { store, openAccess, full })).result.status;
}
