import { verdicts } from './measure.ts';

/** Parts that measure one subject, such as a cluster. They run in the order of their keys. */
interface GroupDefinition<Subject> {
  name: string;
  start(): Promise<Subject>;
  stop(subject: Subject): Promise<void>;
  parts: Record<string, (subject: Subject) => Promise<void>>;
  /** The parts that a run with no arguments leaves out. */
  onlyByName?: string[];
}

export interface Group {
  names: string[];
  /** Runs the parts that are asked for, and gives the names of those that failed. */
  run(asked: readonly string[]): Promise<string[]>;
}

export function group<Subject>({ name, start, stop, parts, onlyByName = [] }: GroupDefinition<Subject>): Group {
  return {
    names: [...new Set([name, ...Object.keys(parts)])],
    async run(asked) {
      const isWanted = (part: string): boolean =>
        asked.length === 0 ? !onlyByName.includes(part) : asked.some((each) => ['all', name, part].includes(each));
      const wanted = Object.entries(parts).filter(([part]) => isWanted(part));
      if (wanted.length === 0) return [];
      const failed: string[] = [];
      try {
        const subject = await timed(`starting ${name}`, start);
        for (const [part, run] of wanted) {
          await timed(part, () => run(subject)).catch((error) => failed.push(reported(part, error)));
        }
        await stop(subject);
      } catch (error) {
        failed.push(reported(name, error));
      }
      return failed;
    },
  };
}

async function timed<T>(what: string, work: () => Promise<T>): Promise<T> {
  const began = performance.now();
  try {
    return await work();
  } finally {
    console.log(`(${what} took ${((performance.now() - began) / 1000).toFixed(0)} s)\n`);
  }
}

export function reported(part: string, error: unknown): string {
  console.log(`FAILED: ${part}\n`, error, '\n');
  return part;
}

export function summarize(failed: readonly string[]): void {
  const minutes = (performance.now() / 60_000).toFixed(1);
  console.log(
    `${verdicts.met.length} met, ${verdicts.missed.length} missed and ${failed.length} failed, in ${minutes} minutes.`,
  );
  for (const name of verdicts.missed) console.log(`MISSED: ${name}`);
  for (const name of failed) console.log(`FAILED: ${name}`);
}
