import type { Moto } from '../../lab/moto.ts';

/** Watches the messages that are offered to SNS, taken or not. Gives the most that arrived within one second. */
export function watchRate(moto: Moto): () => number {
  const times: number[] = [];
  moto.intercept(({ action, body }) => {
    if (!action.startsWith('Publish')) return;
    for (const key of new URLSearchParams(body).keys()) if (/(^|\.)Message$/.test(key)) times.push(performance.now());
  });
  return () => Math.max(...times.map((start) => times.filter((at) => at >= start && at <= start + 1000).length));
}
