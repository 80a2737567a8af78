/** Never 1, which says that a finding fires. */
export const CANNOT_TELL = 3;

let isOutputIncomplete = false;

/** A command that has left something out of its output does not exit 0. */
export function noteIncompleteOutput(): void {
  isOutputIncomplete = true;
}

export const isIncompleteOutput = (): boolean => isOutputIncomplete;

export function exitCodeAfter(commandCode: number): number {
  return commandCode === 0 && isOutputIncomplete ? CANNOT_TELL : commandCode;
}
