import * as z from 'zod';
import { type Deadline, retrying } from '../net/deadline.ts';
import type { ClusterClient } from './connect.ts';
import type { Action } from './permission.ts';

const REVIEWS = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
const answer = z.object({ status: z.object({ allowed: z.boolean() }) });

/** Asks the cluster whether the credential may do something. The cluster stores nothing for it. */
export async function isAllowed(
  { deadline, cluster }: { deadline: Deadline; cluster: ClusterClient },
  action: Action,
): Promise<boolean> {
  const { verb, group, namespace, name } = action;
  const [resource, subresource] = action.resource.split('/');
  const spec =
    group === undefined
      ? { nonResourceAttributes: { verb, path: action.resource } }
      : { resourceAttributes: { verb, group, resource, subresource, namespace, name } };
  const review = { apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', spec };
  return (await retrying(deadline, 3, () => cluster.api.create(REVIEWS, review, answer))).status.allowed;
}
