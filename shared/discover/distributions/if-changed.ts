import { digestOf } from '../../input/digest.ts';
import type { Versioned } from '../../kube/resources/versions.ts';
import { byText } from '../../model/text.ts';
import type { ProbeContext } from '../context.ts';
import { listMemory } from '../list-memory.ts';

/** What does not fit is read whole in every check. A control plane needs under half of each. */
const MOST_KEPT = 64;
const LARGEST_KEPT = 16 * 1024;

export interface ChangeableRead<T> {
  /** Stands for the objects and for the shape of the value. */
  key: string;
  /** Costs a small part of `read`. */
  readVersion(): Promise<string | undefined>;
  /** The value is stored with the cluster's state, so it must be JSON and hold nothing secret. */
  read(): Promise<Versioned<T>>;
}

/** Gives what an earlier check read of some objects of the control plane, if the API says that they are unchanged. */
export async function readIfChanged<T>(
  context: ProbeContext,
  { key, readVersion, read }: ChangeableRead<T>,
): Promise<T> {
  const memory = () => listMemory<Record<string, Versioned<unknown>>>(context, 'control-plane');
  const known = memory().earlier?.[key] as Versioned<T> | undefined;
  if (known && context.occasion === 'scheduled' && known.version === (await readVersion())) return known.value;

  const fresh = await read();
  // If only the version were stored anew, an object that is written all the time would make every check write its state.
  if (known && digestOf([known.value]) === digestOf([fresh.value])) return fresh.value;
  const { earlier = {}, keep } = memory();
  const others = Object.entries(earlier).filter(([each]) => each !== key);
  const fits = others.length < MOST_KEPT && JSON.stringify(fresh).length <= LARGEST_KEPT;
  const all = fits && fresh.version ? [...others, [key, fresh] as const] : others;
  keep(all.length > 0 ? Object.fromEntries(all.sort(([a], [b]) => byText(a, b))) : undefined);
  return fresh.value;
}
