import { randomUUID } from 'node:crypto';
import { leaderOf } from './leader.ts';
import type { Site } from './site.ts';
import { until } from './wait.ts';

const ACCOUNTS = ['root-ca-cert-publisher', 'service-account-controller'];

export function controllerVerbs(site: Site) {
  const { api } = site;

  /** Gives both controllers something to do, and waits until they have done it. */
  async function fillNamespace(): Promise<void> {
    const name = `lab-${randomUUID().slice(0, 8)}`;
    await api('POST', '/api/v1/namespaces', { metadata: { name } });
    for (const object of ['serviceaccounts/default', 'configmaps/kube-root-ca.crt']) {
      await until(`${name} has ${object}`, () => api('GET', `/api/v1/namespaces/${name}/${object}`));
    }
  }

  return {
    /** Deletes two controllers' ServiceAccounts. Resolves once both have been answered 401 and have recovered. */
    async deleteControllerAccounts(): Promise<void> {
      await leaderOf(site, 'kube-controller-manager');
      await fillNamespace();
      const paths = ACCOUNTS.map((name) => `/api/v1/namespaces/kube-system/serviceaccounts/${name}`);
      for (const path of paths) await api('DELETE', path);
      // An apiserver remembers a good token for 10 s. A controller that is refused makes its account again.
      const recovered = async () => {
        await fillNamespace();
        return Promise.all(paths.map((path) => api('GET', path)));
      };
      await until('the controllers have new accounts', recovered, { intervalMs: 2000 });
    },
  };
}
