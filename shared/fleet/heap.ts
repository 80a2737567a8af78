import { setFlagsFromString } from 'node:v8';

/**
 * For a process that checks many clusters. A check leaves megabytes of garbage, much of it outside the heap and
 * freed only by a collection. Left alone, V8 collects so rarely that the process doubles in size, for up to a third less CPU.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=40');
}

/** For a process with memory to spare. Its heap may double between collections, where V8 would let it grow fourfold. */
export function limitHeapGrowth(): void {
  setFlagsFromString('--heap-growing-percent=100');
}
