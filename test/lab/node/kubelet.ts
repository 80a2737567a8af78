import { type Api, connectApi, type Json, servedAt } from '../api.ts';
import { approve, KUBELET_SERVING, SIGNING_REQUESTS } from '../objects.ts';
import { type Certificate, type Identity, identify } from '../pki.ts';
import { until } from '../wait.ts';

export function realKubelet(api: Api, admin: Pick<Certificate, 'cert' | 'key'>, node: string, socketPath: string) {
  const served = () => servedAt({ socketPath }, node);
  const isUnanswered = ({ spec, status }: Json) =>
    spec.signerName === KUBELET_SERVING && spec.username === `system:node:${node}` && !status.conditions;
  return {
    node,
    served,
    metrics: (): Promise<string> => connectApi(() => ({ socketPath }), admin)('GET', '/metrics'),
    /** Approves its request for a serving certificate. Resolves once it serves what the controller manager signed. */
    async approve(): Promise<Identity> {
      const patience = { intervalMs: 250 };
      const find = async () => (await api('GET', SIGNING_REQUESTS)).items.filter(isUnanswered).at(-1);
      const { name } = (await until(`${node} has asked for a certificate`, find, patience)).metadata;
      await approve(api, name);
      const servesIssued = async () => {
        const issued = identify(atob((await api('GET', `${SIGNING_REQUESTS}/${name}`)).status.certificate));
        return (await served()).sha256 === issued.sha256 && issued;
      };
      return until(`${node} serves its certificate`, servesIssued, patience);
    },
  };
}
