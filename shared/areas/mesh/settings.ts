import { parseDuration } from '../../input/duration.ts';
import type { Pod } from '../../kube/resources/pods.ts';
import type { Duration } from '../../model/time.ts';

/** The value of `-name=VALUE` or `--name=VALUE`. */
export function flagOf(pod: Pod | undefined, name: string): string | undefined {
  const words = pod?.spec.containers.flatMap(({ args = [] }) => args) ?? [];
  const start = [`-${name}=`, `--${name}=`];
  return words.findLast((word) => start.some((each) => word.startsWith(each)))?.replace(/^[^=]*=/, '');
}

export function variableOf(pod: Pod | undefined, name: string): string | undefined {
  return pod?.spec.containers.flatMap(({ env = [] }) => env).findLast((each) => each.name === name)?.value;
}

export function secretOfVolume(pod: Pod | undefined, volume: string): string | undefined {
  return pod?.spec.volumes?.find(({ name }) => name === volume)?.secret?.secretName;
}

/** Each mesh falls back on its default where a duration is not valid. */
export function durationOr(text: string | undefined, usual: Duration): Duration {
  try {
    return parseDuration(text ?? '') || usual;
  } catch {
    return usual;
  }
}
