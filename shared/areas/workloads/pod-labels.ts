import { isSelectable } from '../../kube/pod-queries.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import { byText } from '../../model/text.ts';
import type { DeclaringService } from './annotations.ts';

/** `KEY=VALUE`, or `EVERY_POD`. */
export type Label = string;

/** Stands for all pods of a namespace. */
export const EVERY_POD: Label = '*';

/** These name a workload. Labels with one key share a list, so the commonest keys come first. */
const USUAL_KEYS = ['app.kubernetes.io/name', 'app', 'k8s-app', 'app.kubernetes.io/instance', 'name'];
/** Another pod of the same workload can have another value. */
const VARYING_KEY = /(hash|uid|generation|revision|job-name|version|chart|pod-name|index|role|zone)$/i;

/** A label that all the pods of a Service have. */
export function labelOfService({ spec: { selector = {} } }: DeclaringService): Label {
  const keys = Object.keys(selector).sort(byText);
  const inOrder = [...USUAL_KEYS, ...keys.filter((key) => !VARYING_KEY.test(key)), ...keys];
  const key = inOrder.find((each) => isSelectable(each, selector[each] ?? ''));
  return key ? `${key}=${selector[key]}` : EVERY_POD;
}

/** A label that the other pods of this one's workload have too. Nothing if one of `followed` is such a label. */
export function labelOfWorkload(pod: Pod, followed: ReadonlySet<Label>): Label | undefined {
  const { name, labels = {} } = pod.metadata;
  const shared = Object.keys(labels).filter((key) => labels[key] !== name && !VARYING_KEY.test(key));
  if (shared.some((key) => followed.has(`${key}=${labels[key]}`))) return undefined;
  const key = USUAL_KEYS.find((each) => shared.includes(each) && isSelectable(each, labels[each] ?? ''));
  return key ? `${key}=${labels[key]}` : EVERY_POD;
}
