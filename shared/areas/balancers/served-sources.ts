import type { ConnectedContext } from '../../discover/context.ts';

/** Which of several right certificates a balancer has chosen. The key is a certificate's name in results. */
export interface ServedSources {
  /** The ARN that was last served. It is kept for the next check only if it is asked for. */
  keep(name: string): string | undefined;
  record(name: string, arn: string): void;
}

export function servedSources({ memory }: ConnectedContext): ServedSources {
  const before = memory.servedArns ?? {};
  memory.servedArns = undefined;
  const record = (name: string, arn: string): void => {
    memory.servedArns ??= {};
    memory.servedArns[name] = arn;
  };
  return {
    keep(name) {
      const arn = before[name];
      if (arn) record(name, arn);
      return arn;
    },
    record,
  };
}
