import { accessOpener } from '../../shared/access/open.ts';
import { readGivenCas } from '../../shared/commands/ca/cas.ts';
import { watchCaRotation } from '../../shared/commands/ca/watch.ts';
import { clusterSpec } from '../../shared/model/cluster.ts';

/** What `rotawatch ca` works out for one cluster. `blocked` has the replicas and bundles that block each step. */
export async function gate(kubeconfig: string, { newFile, oldFile }, step, spec = {}, more = {}) {
  const cluster = clusterSpec({
    name: 'lab',
    source: { type: 'kubeconfig', path: kubeconfig },
    timeout: 120_000,
    ...spec,
  });
  const [progress] = await watchCaRotation([cluster], {
    given: readGivenCas(newFile, oldFile),
    gate: step,
    openAccess: accessOpener({ allowLocal: true }),
    signal: new AbortController().signal,
    ...more,
  });
  const blocked = Object.fromEntries(
    progress.steps.map((each) => [
      each.step,
      [...new Set(each.blockers.map(({ subject, replica }) => replica ?? subject))],
    ]),
  );
  return { ...progress, blocked };
}
