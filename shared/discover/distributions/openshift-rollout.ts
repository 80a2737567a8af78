import type { Permission } from '../../kube/permission.ts';
import { recordProbe } from '../context.ts';
import { READ } from '../permissions.ts';
import { readOperator, readRevision } from './openshift-resources.ts';
import type { ComponentProfile } from './profile.ts';

/** How a component's rollout is read from its operator. `resource` is the operator resource's plural name. */
export function rolloutByOperator(
  component: string,
  namespace: string,
  resource: string,
): Pick<ComponentProfile, 'readRollout' | 'permissions'> {
  const permissions: Permission[] = [
    {
      ...READ,
      group: 'operator.openshift.io',
      resource,
      names: ['cluster'],
      purpose: 'give more time to a rollout that advances',
      exposes: "the operator's settings and status",
      rules: [],
    },
    {
      ...READ,
      resource: 'configmaps',
      namespace,
      purpose: 'read why the latest revision was made, from revision-status-N',
      exposes: 'every ConfigMap of the namespace, since N cannot be known in advance',
      rules: ['restart-on-rotation'],
    },
  ];
  return {
    permissions,
    async readRollout(context, replicas) {
      const { cluster, memory } = context;
      const { value: status } = await recordProbe(
        context,
        { ref: { kind: 'operator', component } },
        readOperator(cluster, resource),
      );
      const ofPods = (await replicas).map(({ container }) => Number(container?.revision) || 0);
      const latest = Math.max(status?.latest ?? 0, ...ofPods);
      if (!(latest > 0 && Number.isSafeInteger(latest))) return { nodeRevisions: status?.nodeRevisions };

      const known = memory.revisions[component];
      const reading = known?.number === latest ? Promise.resolve(known) : readRevision(cluster, namespace, latest);
      const { value: revision } = await recordProbe(
        context,
        { ref: { kind: 'revision', component }, rules: ['restart-on-rotation'] },
        reading,
      );
      if (revision) memory.revisions[component] = revision;
      return { nodeRevisions: status?.nodeRevisions, revision };
    },
  };
}
