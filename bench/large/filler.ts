import { createHash } from 'node:crypto';

const WORDS = `access account address agent allowed annotation archive backend backup batch binding bucket buffer cache
capacity channel client cluster condition connection consumer container controller database default defines deprecated
disabled domain driver empty enabled endpoint event expression external feature field filter format gateway group header
identity image index instance interval label ledger level limit listener matches maximum member message metric minimum
mode namespace network number object operator optional order override partition path payment period policy pool prefix
priority profile provider proxy query queue quota reference region registry replica request required resource retention
retry route rule schedule schema search selector session shard source specifies storage strategy stream target template
tenant threshold timeout topic tracing unique update value version volume weight window worker zone`.split(/\s+/);

export interface Filler {
  /** From `least` to `most`, both included. */
  number(least: number, most: number): number;
  words(count: number): string[];
  hex(length: number): string;
}

/** Content that is the same in every run with this seed. Repeated text would compress better than a real object. */
export function filler(seed: string): Filler {
  let state = createHash('sha256').update(seed).digest().readUInt32BE();
  function number(least: number, most: number): number {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return least + Math.floor((state / 2 ** 32) * (most - least + 1));
  }
  return {
    number,
    words: (count) => Array.from({ length: count }, () => WORDS[number(0, WORDS.length - 1)] as string),
    hex: (length) => Array.from({ length }, () => number(0, 15).toString(16)).join(''),
  };
}
