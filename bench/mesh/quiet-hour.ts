import { atMost, ensure, figure, median, sum } from '../measure.ts';
import type { Checked, Checker } from './checker.ts';

export const CHECKS_IN_HOUR = 12;

export const kB = (bytes: number): string => `${(bytes / 1000).toFixed(0)} kB`;
export const seconds = (milliseconds: number): string => `${(milliseconds / 1000).toFixed(2)} s`;

async function ensureHealthy(checker: Checker, when: string): Promise<void> {
  const { status, unknown, findings, notCovered } = (await checker.stored()).view;
  const faults = [...unknown, ...findings, ...notCovered];
  ensure(status === 'compliant' && faults.length === 0, `${when} was ${status}: ${JSON.stringify(faults.slice(0, 3))}`);
}

/** A first check and an hour of quiet ones. */
export async function quietHour(name: string, checker: Checker): Promise<void> {
  async function healthy(): Promise<Checked> {
    const checked = await checker.check();
    await ensureHealthy(checker, `a check of ${name}`);
    return checked;
  }
  const first = await healthy();
  const quiet: Checked[] = [];
  while (quiet.length < CHECKS_IN_HOUR) quiet.push(await healthy());
  const { view, bytes } = await checker.stored();
  const isProven = view.certificates.some(({ area, proof }) => area === 'mesh' && proof === 'proven');
  ensure(isProven, `the CA of ${name} was not proven`);

  const each = (what: 'cpu' | 'megabytes' | 'received' | 'requests' | 'handshakes'): number[] =>
    quiet.map((check) => check[what]);
  figure(
    `${name}: CPU of a first check and of a quiet one`,
    `${seconds(first.cpu)} and ${seconds(median(each('cpu')))}`,
  );
  figure(`${name}: peak memory`, `${Math.max(...each('megabytes')).toFixed(0)} MB`);
  figure(`${name}: received in a quiet check`, kB(median(each('received'))));
  for (const what of ['requests', 'handshakes'] as const)
    figure(`${name}: ${what}`, `${median(each(what))} in a quiet check, and ${sum(each(what))} in an hour`);
  figure(`${name}: stored JSON`, kB(bytes));
  const writers = quiet.filter(({ wroteState }) => wroteState).length;
  figure(
    `${name}: quiet checks that wrote more than the head`,
    `${writers} of ${CHECKS_IN_HOUR}`,
    atMost(writers, 0, ''),
  );
}
