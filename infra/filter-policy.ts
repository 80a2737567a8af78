import { uniq } from 'es-toolkit/array/uniq';
import { sumBy } from 'es-toolkit/math/sumBy';
import { grouped } from '../shared/model/group.ts';
import { byText } from '../shared/model/text.ts';

/** A message must have one of the values of each key. */
export type Branch = Record<string, string[]>;

/** A message must match the keys, and one item of `$or`. SNS takes `$or` for an operator only if it has two or more. */
export type FilterPolicy = { [key: string]: string[] | FilterPolicy[] };

/** What SNS allows in one policy. */
export const POLICY_LIMITS = { keys: 5, combinations: 150, bytes: 256 * 1024 };

export type PolicySize = typeof POLICY_LIMITS;

/** A key counts in each branch that has it. The guide does not say that repeats are free. */
export function sizeOf(policy: FilterPolicy): PolicySize {
  const { $or = [], ...own } = policy;
  const branches = ($or as FilterPolicy[]).map(sizeOf);
  const sum = (field: keyof PolicySize): number => sumBy(branches, (size) => size[field]);
  return {
    keys: Object.keys(own).length + sum('keys'),
    combinations: Object.values(own).reduce((product, { length }) => product * length, sum('combinations') || 1),
    bytes: Buffer.byteLength(JSON.stringify(policy)),
  };
}

export function exceededLimit(policy: FilterPolicy): keyof PolicySize | undefined {
  const size = sizeOf(policy);
  return (['keys', 'combinations', 'bytes'] as const).find((field) => size[field] > POLICY_LIMITS[field]);
}

export function anyOf(policies: FilterPolicy[]): FilterPolicy {
  const [only, ...others] = policies.flatMap((one) => (isOnlyOr(one) ? (one.$or as FilterPolicy[]) : [one]));
  return only && others.length === 0 ? only : { $or: only ? [only, ...others] : [] };
}

function isOnlyOr(policy: FilterPolicy): boolean {
  return Object.keys(policy).every((key) => key === '$or');
}

/**
 * A policy for exactly the messages that match one of the branches, none of which is empty. Each step also holds for
 * a message with several values for a key. The result depends on the order of the steps, so several are tried.
 */
export function mergedPolicy(given: Branch[]): FilterPolicy {
  const branches = given.map((branch) =>
    Object.fromEntries(entriesOf(branch).map(([k, values]) => [k, sorted(values)])),
  );
  const keys = uniq(branches.flatMap(Object.keys));
  const orders = keys.map((first) => uniq([first, ...keys]));
  return smallest(
    orders.flatMap((order) => [false, true].map((trims) => withSharedKeysLifted(merged(branches, order, trims)))),
  );
}

function sorted(values: string[]): string[] {
  return uniq(values).sort(byText);
}

function entriesOf(branch: Branch): [string, string[]][] {
  return Object.entries(branch).sort(([a], [b]) => byText(a, b));
}

function without(branch: Branch, key: string): Branch {
  return Object.fromEntries(entriesOf(branch).filter(([other]) => other !== key));
}

/** One that SNS takes comes first, and then the one with the fewest keys. */
function smallest(policies: FilterPolicy[]): FilterPolicy {
  const ranked = policies.map((policy) => ({ policy, refused: exceededLimit(policy) ? 1 : 0, ...sizeOf(policy) }));
  return ranked.reduce((a, b) =>
    (a.refused - b.refused || a.keys - b.keys || a.combinations - b.combinations) <= 0 ? a : b,
  ).policy;
}

function merged(branches: Branch[], keys: string[], trims: boolean): Branch[] {
  const joined = keys.reduce(joinedOn, branches);
  const next = withoutCovered(joined, trims);
  return JSON.stringify(next) === JSON.stringify(branches) ? next : merged(next, keys, trims);
}

/** Branches that differ only in the values of this key become one. */
function joinedOn(branches: Branch[], key: string): Branch[] {
  return grouped(branches, (branch) => JSON.stringify([key in branch, without(branch, key)])).map((alike) =>
    key in alike[0] ? { ...alike[0], [key]: sorted(alike.flatMap((branch) => branch[key] ?? [])) } : alike[0],
  );
}

/** Drops each branch that the others contain. With `trims`, a branch also loses the values that the others match. */
function withoutCovered(branches: Branch[], trims: boolean): Branch[] {
  const kept: (Branch | undefined)[] = [...branches];
  for (const [index, branch] of branches.entries()) {
    const others = kept.filter((_, other) => other !== index);
    const rest = others.reduce((left, other) => (left && other ? remainderOf(left, other) : left), branch);
    kept[index] = rest && (trims ? rest : branch);
  }
  return kept.filter((branch) => branch !== undefined);
}

/** A branch that is enough beside `other`, or undefined if `other` contains it. */
function remainderOf(branch: Branch, other: Branch): Branch | undefined {
  if (!Object.keys(other).every((key) => key in branch)) return branch;
  const uncovered = Object.entries(other)
    .map(([key, values]) => ({ key, values: (branch[key] ?? []).filter((value) => !values.includes(value)) }))
    .filter(({ values }) => values.length > 0);
  const [only, ...more] = uncovered;
  return only && (more.length === 0 ? { ...branch, [only.key]: only.values } : branch);
}

/** A key with the same values in several branches is written once, beside an `$or` of what is left of them. */
function withSharedKeysLifted(branches: Branch[]): FilterPolicy {
  // Each branch keeps a key of its own, so no search would make these fit.
  if (branches.length > POLICY_LIMITS.keys) return anyOf(branches);
  const conditions = branches.flatMap((branch) => Object.entries(branch).map((entry) => ({ branch, entry })));
  const shared = grouped(conditions, ({ entry }) => JSON.stringify(entry)).filter(({ length }) => length > 1);
  const lifted = shared.map((same) => {
    const [key, values] = same[0].entry;
    const sharing = same.map(({ branch }) => branch);
    const others = branches.filter((branch) => !sharing.includes(branch));
    const together = { [key]: values, ...withSharedKeysLifted(sharing.map((branch) => without(branch, key))) };
    return others.length > 0 ? anyOf([together, withSharedKeysLifted(others)]) : together;
  });
  return smallest([anyOf(branches), ...lifted]);
}
