import { writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { type ClusterSpec, clusterSpec } from '../../../shared/model/cluster.ts';
import { type Certificate, createCa, DAY, fromNow, HOUR, issue } from '../../lab/pki.ts';
import { LOOPBACK, listen } from '../../lab/ports.ts';

export interface SmallCluster {
  spec(name: string): ClusterSpec;
  /** With `true` the two replicas serve different certificates, so `replicas-disagree` fires at once. */
  disagree(differ: boolean): void;
  stop(): Promise<void>;
}

/** The cheapest real fault: an API that answers `/version`, and an endpoint of two TLS servers. */
export async function startSmallCluster(folder: string): Promise<SmallCluster> {
  const ca = await createCa();
  const leaf = (age: number) =>
    issue(ca, { names: [LOOPBACK, 'app.example.test'], notBefore: fromNow(-age), notAfter: fromNow(365 * DAY) });
  // The other one is older, so that the second replica is the stale one and its repair is no rollback.
  const [usual, other] = [await leaf(HOUR), await leaf(2 * HOUR)];
  const serve = ({ cert, key }: Certificate) =>
    createServer({ cert, key }, (request, response) => {
      const known = request.url?.startsWith('/version');
      response.writeHead(known ? 200 : 404, { 'content-type': 'application/json' });
      response.end(JSON.stringify(known ? { major: '1', minor: '34', gitVersion: 'v1.34.0' } : { kind: 'Status' }));
    });
  const second = serve(usual);
  const listeners = await Promise.all([serve(usual), serve(usual), second].map((server) => listen(server)));
  const [api, ...addresses] = listeners.map(({ port }) => `${LOOPBACK}:${port}`);

  const path = join(folder, 'small.kubeconfig');
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'small',
    contexts: [{ name: 'small', context: { cluster: 'small', user: 'small' } }],
    clusters: [{ name: 'small', cluster: { server: `https://${api}`, 'certificate-authority-data': btoa(ca.cert) } }],
    users: [{ name: 'small', user: { token: 'test' } }],
  };
  writeFileSync(path, JSON.stringify(kubeconfig));

  return {
    spec: (name) =>
      clusterSpec({
        name,
        source: { type: 'kubeconfig', path },
        labels: { team: 'platform' },
        profile: 'none',
        endpoints: [{ name: 'app', component: 'ingress', serverName: 'app.example.test', addresses }],
        policy: { grace: { reload: 0, rollout: 0 } },
      }),
    disagree(differ) {
      const { cert, key } = differ ? other : usual;
      second.setSecureContext({ cert, key });
    },
    stop: async () => void (await Promise.all(listeners.map((listener) => listener.close()))),
  };
}
