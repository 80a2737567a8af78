import { keepHeapSmall } from '../../shared/fleet/heap.ts';

/** A whole check of a configuration's one cluster, with the embedded store. */
export default async function storedCheck({ config, smallHeap, library = '../../dist/index.js' }) {
  const { accessOpener, checkCluster, loadConfig, openStore } = await import(library);
  if (smallHeap) keepHeapSmall();
  const { clusters, state } = loadConfig(config);
  const embedded = await openStore({ file: state });
  const openAccess = accessOpener({ allowLocal: true });
  return async () => {
    let wroteState = false;
    let handshakes = 0;
    let requests = 0;
    const commit = (changes) => {
      wroteState = changes.state !== undefined;
      return embedded.commit(changes);
    };
    const trace = (step) => {
      if (step.startsWith('handshake')) handshakes++;
      if (/^(GET|POST) \//.test(step)) requests++;
    };
    const { result } = await checkCluster(clusters[0], { store: { ...embedded, commit }, openAccess, trace });
    return {
      status: result.status,
      unknown: result.unknown.slice(0, 3),
      findings: result.findings.slice(0, 3),
      wroteState,
      handshakes,
      requests,
    };
  };
}
