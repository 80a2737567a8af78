import { setTimeout as pause } from 'node:timers/promises';
import { accessOpener } from '../shared/access/open.ts';
import { checkCluster } from '../shared/check.ts';
import { clusterSpec } from '../shared/model/cluster.ts';
import type { ClusterResult } from '../shared/model/result.ts';
import type { ClusterSnapshot } from '../shared/store/store.ts';
import { type Lab, startLab, until } from '../test/lab/index.ts';

export interface Greeting {
  port: number;
  name: string;
  /** The metrics are read over this one. */
  scrape: boolean;
}

/** The control plane that is measured, and what a warm check asks of it. */
export interface Stand {
  lab: Lab;
  token: string;
  kubeconfig: string;
  server: { port: number; name: string };
  paths: string[];
  greetings: Greeting[];
}

/** Two checks in this process, and the steps of each. */
export async function checkTwice(kubeconfig: string): Promise<{ result: ClusterResult; steps: string[][] }> {
  const spec = clusterSpec({
    name: 'bench',
    source: { type: 'kubeconfig', path: kubeconfig },
    cover: [],
    policy: { grace: { reload: 0 } },
  });
  let stored: ClusterSnapshot | undefined;
  const commit = async ({ head, state = stored?.state }: Partial<ClusterSnapshot>): Promise<'committed'> => {
    stored = { head, state } as ClusterSnapshot;
    return 'committed';
  };
  const options = {
    store: { load: async () => stored, silences: async () => [], commit },
    openAccess: accessOpener({ allowLocal: true }),
  };
  const [first, second]: [string[], string[]] = [[], []];
  await checkCluster(spec, { ...options, trace: (step) => first.push(step) });
  const { result } = await checkCluster(spec, { ...options, trace: (step) => second.push(step) });
  return { result, steps: [first, second] };
}

/** The named certificate takes the balancer's name, which leaves each apiserver six names, with its loopback name. */
export async function startStand(): Promise<Stand> {
  const lab = await startLab({ schedulers: 3, controllerManagers: 3, namedHosts: ['api.lab.test'] });
  const { token } = await lab.serviceAccount('default', 'bench', 7200);
  await lab.api('POST', '/apis/rbac.authorization.k8s.io/v1/clusterrolebindings', {
    metadata: { name: 'bench' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', namespace: 'default', name: 'bench' }],
  });
  const kubeconfig = lab.writeKubeconfig({ credential: { token } });
  const { steps } = await until(
    'the lab is compliant and quiet',
    async () => {
      const checked = await checkTwice(kubeconfig);
      const { replicas, status } = checked.result;
      // An apiserver that started within the last minute has its whole metrics read.
      const isQuiet = !checked.steps[1]?.some((step) => step.startsWith('GET /metrics of kube-apiserver'));
      if (!isQuiet) await pause(5000);
      return replicas.every(({ metrics }) => metrics) && status === 'compliant' && isQuiet && checked;
    },
    { timeoutMs: 300_000 },
  );

  const paths = (steps[1] ?? []).flatMap((step) => /^GET (\/(?!metrics)\S+): ok/.exec(step)?.[1] ?? []);
  const handshakes = (steps[1] ?? []).flatMap((step) => {
    const [, port, name] = /^handshake with 127\.0\.0\.1:(\d+) for ([^:,]+): ok/.exec(step) ?? [];
    return name && Number(port) !== lab.balancerPort ? [{ port: Number(port), name }] : [];
  });
  const greetings = handshakes.map((each) => ({
    ...each,
    scrape: handshakes.find(({ port }) => port === each.port) === each,
  }));
  return {
    lab,
    token,
    kubeconfig,
    server: { port: lab.balancerPort, name: 'api.lab.test' },
    paths,
    greetings,
  };
}
