import { groupBy } from '../shared/model/group.ts';
import { counted, printable } from '../shared/model/text.ts';
import { formatDuration, type Instant } from '../shared/model/time.ts';
import type { Undelivered } from '../shared/notify/outbox-listing.ts';
import { fittedGrid, grid, headings, page, type Screen } from '../shared/report/terminal/screen.ts';

/** A block for each channel, state and cause. */
export function renderOutboxTable(all: Undelivered[], now: Instant, screen: Screen): string {
  if (all.length === 0) return page(['No notice is waiting or parked.']);
  const groups = groupBy(all, ({ state, channel, channelId, cause }) =>
    JSON.stringify([state, channel, channelId, cause]),
  );
  const blocks = [...groups.values()].map((group) => {
    const [{ state, channel, channelId, cause }] = group;
    const target = [channel && ` for ${channel}`, channelId && channelId !== channel && `, id ${channelId}`];
    const text = printable(`${counted(group.length, 'notice')} ${state}${target.filter(Boolean).join('')}`);
    const rows = group.map(({ cluster, notice: { kind, finding }, since }) => [
      cluster.name,
      kind,
      finding.rule,
      formatDuration(Math.max(1000, now - since)),
    ]);
    return [
      ...grid([[{ text, tone: state === 'parked' ? 'bad' : 'wait' }]], screen),
      ...grid([['Cause:', cause]], screen, '  '),
      ...fittedGrid([headings('CLUSTER', 'NOTICE', 'RULE', 'FOR'), ...rows], 0, screen, '  '),
    ];
  });
  const hasParked = all.some(({ state }) => state === 'parked');
  return page(...blocks, hasParked ? ['To send parked notices again: rotawatch outbox retry'] : []);
}
