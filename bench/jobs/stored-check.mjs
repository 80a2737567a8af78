import { accessOpener, checkCluster, loadConfig, openStore } from '../../dist/index.js';

/** A whole check of a configuration's one cluster, with the embedded store. */
export default async function storedCheck({ config }) {
  const { clusters, state } = loadConfig(config);
  const embedded = await openStore({ file: state });
  const openAccess = accessOpener({ allowLocal: true });
  return async () => {
    let wroteState = false;
    let handshakes = 0;
    const commit = (changes) => {
      wroteState = changes.state !== undefined;
      return embedded.commit(changes);
    };
    const trace = (step) => {
      if (step.startsWith('handshake')) handshakes++;
    };
    const { result } = await checkCluster(clusters[0], { store: { ...embedded, commit }, openAccess, trace });
    return {
      status: result.status,
      unknown: result.unknown.slice(0, 3),
      findings: result.findings.slice(0, 3),
      wroteState,
      handshakes,
    };
  };
}
