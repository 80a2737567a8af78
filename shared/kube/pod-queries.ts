import { groupBy } from '../model/group.ts';
import { byText, distinct } from '../model/text.ts';
import { podsPath } from './resources/pods.ts';

/** The pods that have a label, in one namespace or in any. */
export interface PodLabel {
  namespace?: string;
  key: string;
  value: string;
}

/** From `KEY=VALUE`, for any namespace. */
export function podLabelOf(text: string): PodLabel {
  const [key = '', value = ''] = text.split('=');
  return { key, value };
}

/** Some of a cluster's pods. */
export interface PodChoice {
  labels: readonly PodLabel[];
  /** All pods of these. */
  namespaces: readonly string[];
}

/** Whether a label can stand in a selector as it is. */
export function isSelectable(key: string, value: string): boolean {
  return /^[\w./-]{1,317}$/.test(key) && /^[\w.-]{1,63}$/.test(value);
}

/** Encoded. With the rest of a query, this stays under the 8 kB that proxies allow. */
const LONGEST_VALUES = 4000;
/** For each of these the apiserver goes through all pods. */
const MOST_OVER_ALL_NAMESPACES = 6;
const MOST_IN_A_NAMESPACE = 4;
const MOST_QUERIES = 200;

/**
 * Few lists that together have the chosen pods, and may have others. Few long replies are far smaller than many short ones,
 * which the apiserver does not compress. Gives nothing if one list of all pods is the better way.
 */
export function podQueries({ labels, namespaces }: PodChoice): string[] | undefined {
  const whole = new Set(namespaces);
  const wanted = labels.filter(({ namespace = '' }) => !whole.has(namespace));
  const byKey = [...groupBy(wanted, ({ key }) => key).values()].sort((a, b) => reachOf(b) - reachOf(a));
  const queries: string[] = [];
  const left: PodLabel[] = [];
  for (const own of byKey) {
    const selectors = selectorsFor(own);
    const isWorthIt = reachOf(own) > 2 && queries.length + selectors.length <= MOST_OVER_ALL_NAMESPACES;
    if (isWorthIt || own.some(({ namespace }) => !namespace))
      queries.push(...selectors.map((selector) => podsPath(undefined, selector)));
    else left.push(...own);
  }
  for (const [namespace = '', own] of groupBy(left, (label) => label.namespace)) {
    const selectors = [...groupBy(own, ({ key }) => key).values()].flatMap(selectorsFor);
    if (selectors.length > MOST_IN_A_NAMESPACE) whole.add(namespace);
    else queries.push(...selectors.map((selector) => podsPath(namespace, selector)));
  }
  queries.push(...[...whole].sort(byText).map((namespace) => podsPath(namespace, undefined)));
  return queries.length > MOST_QUERIES ? undefined : queries;
}

/** In how many namespaces they are wanted. */
function reachOf(labels: readonly PodLabel[]): number {
  return new Set(labels.map(({ namespace }) => namespace)).size;
}

/** For labels with one key. */
function selectorsFor(labels: readonly [PodLabel, ...PodLabel[]]): string[] {
  let length = 0;
  const parts = groupBy(distinct(labels.map(({ value }) => value)), (value) => {
    length += `${value}%2C`.length;
    return Math.floor(length / LONGEST_VALUES);
  });
  return [...parts.values()].map((values) => `${labels[0].key} in (${values.join()})`);
}
