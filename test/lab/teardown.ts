export type OnStop = (step: () => Promise<unknown>) => void;

/** Builds something that registers its clean-up as it goes. That runs in reverse, on `stop` or if building fails. */
export async function withTeardown<T>(build: (onStop: OnStop) => Promise<T>): Promise<T & { stop(): Promise<void> }> {
  const steps: (() => Promise<unknown>)[] = [];
  const stop = async () => {
    while (steps.length > 0) await steps.pop()?.();
  };
  try {
    return { ...(await build((step) => void steps.push(step))), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** For clean-up through the API, since a story may stop its cluster first. */
export function unlessClusterStopped(): void {}
