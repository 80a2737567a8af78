import { atMost, ensure, figure, interleaved, median, sum } from '../measure.ts';
import type { Checked, Checker } from './checker.ts';

export const CHECKS_IN_HOUR = 12;
const MOST_RATIO = 1.1;

export type Sides<T> = Record<'without' | 'withMesh', T>;

export const kB = (bytes: number): string => `${(bytes / 1000).toFixed(0)} kB`;
export const seconds = (milliseconds: number): string => `${(milliseconds / 1000).toFixed(2)} s`;

type Pair = [withMesh: number, without: number];

const inAnHour = (values: readonly number[]): number => (CHECKS_IN_HOUR * sum(values)) / values.length;

function both(checks: Sides<Checked[]>, fold: typeof sum, what: 'cpu' | 'received' | 'requests' | 'handshakes'): Pair {
  return [fold(checks.withMesh.map((check) => check[what])), fold(checks.without.map((check) => check[what]))];
}

async function ensureHealthy(checker: Checker, when: string): Promise<void> {
  const { status, unknown, findings, notCovered } = (await checker.stored()).view;
  const faults = [...unknown, ...findings, ...notCovered];
  ensure(status === 'compliant' && faults.length === 0, `${when} was ${status}: ${JSON.stringify(faults.slice(0, 3))}`);
}

/** A first check and an hour of quiet ones, with the area `mesh` and without. */
export async function quietHour(name: string, { without, withMesh }: Sides<Checker>): Promise<void> {
  async function healthy(checker: Checker): Promise<Checked> {
    const checked = await checker.check();
    await ensureHealthy(checker, `a check of ${name}`);
    return checked;
  }
  const first = await interleaved(1, { without: () => healthy(without), withMesh: () => healthy(withMesh) });
  // Without the area every check does the same, so half an hour of them is enough.
  const rounds = await interleaved(CHECKS_IN_HOUR / 2, {
    earlier: () => healthy(withMesh),
    without: () => healthy(without),
    later: () => healthy(withMesh),
  });
  const quiet = { without: rounds.without, withMesh: [...rounds.earlier, ...rounds.later] };
  const [plain, meshed] = [await without.stored(), await withMesh.stored()];
  const isProven = meshed.view.certificates.some(({ area, proof }) => area === 'mesh' && proof === 'proven');
  ensure(isProven, `the CA of ${name} was not proven`);

  const ratio = (what: string, [own, other]: Pair, show: (value: number) => string): void =>
    figure(
      `${name}: ${what}, with the area mesh against without`,
      `${(own / other).toFixed(2)}x: ${show(own)} against ${show(other)}`,
      atMost(own / other, MOST_RATIO, 'x'),
    );
  ratio('CPU of a first check', both(first, median, 'cpu'), seconds);
  ratio('CPU of a quiet check', both(quiet, median, 'cpu'), seconds);
  ratio('CPU of a quiet hour', both(quiet, inAnHour, 'cpu'), seconds);
  // A peak grows with the number of checks, so each side's is taken after as many.
  const peakOf = (checks: Checked[]): number =>
    checks.map(({ megabytes }) => megabytes).sort((a, b) => a - b)[quiet.without.length - 1] ?? Number.NaN;
  ratio('peak memory', [peakOf(quiet.withMesh), peakOf(quiet.without)], (peak) => `${peak.toFixed(0)} MB`);
  ratio('received in a quiet check', both(quiet, median, 'received'), kB);
  for (const what of ['requests', 'handshakes'] as const) {
    const [inCheck, inHour] = [median, inAnHour].map((fold) => both(quiet, fold, what).join(' against '));
    figure(`${name}: ${what}`, `${inCheck} in a quiet check, and ${inHour} in an hour`);
  }
  figure(`${name}: stored JSON`, `${kB(meshed.bytes)} against ${kB(plain.bytes)}`);
  const writers = quiet.withMesh.filter(({ wroteState }) => wroteState).length;
  figure(
    `${name}: quiet checks that wrote more than the head`,
    `${writers} of ${CHECKS_IN_HOUR}`,
    atMost(writers, 0, ''),
  );
}
