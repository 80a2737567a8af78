import type { V1SelfSubjectAccessReview } from '@kubernetes/client-node';
import * as z from 'zod';
import { type Deadline, retrying } from '../net/deadline.ts';
import { outcomeOf, ProbeError } from '../net/failure.ts';
import type { ClusterClient } from './connect.ts';
import type { Action } from './permission.ts';

const REVIEWS = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
const answer = z.object({ status: z.object({ allowed: z.boolean() }) });

interface Asking {
  deadline: Deadline;
  cluster: ClusterClient;
}

/** Asks the cluster whether the credential may do something. The cluster stores nothing for it. */
export async function isAllowed({ deadline, cluster }: Asking, action: Action): Promise<boolean> {
  const { verb, group, namespace, name } = action;
  const [resource, subresource] = action.resource.split('/');
  const spec =
    group === undefined
      ? { nonResourceAttributes: { verb, path: action.resource } }
      : { resourceAttributes: { verb, group, resource, subresource, namespace, name } };
  const review: V1SelfSubjectAccessReview = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectAccessReview',
    spec,
  };
  return (await retrying(deadline, 3, () => cluster.api.create(REVIEWS, review, answer))).status.allowed;
}

/** To ask before trying, which would fill the cluster's audit log with refusals. If it does not say, trying tells. */
export async function isRefused(context: Asking, action: Action): Promise<boolean> {
  return (await outcomeOf(isAllowed(context, action))).value === false;
}

/** Fails as the request would, and without making it, where a role lacks it. */
export async function requireAllowed(context: Asking, action: Action): Promise<void> {
  if (await isRefused(context, action))
    throw new ProbeError('forbidden', 'it is not granted', { code: 'permission-denied' });
}

export function requireConfigMap(
  context: Asking,
  { namespace, name }: Pick<Action, 'namespace' | 'name'>,
): Promise<void> {
  return requireAllowed(context, { verb: 'get', group: '', resource: 'configmaps', namespace, name });
}
