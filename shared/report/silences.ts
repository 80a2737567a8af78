import type { MaintenanceWindow, Silence } from '../model/silence.ts';
import { formatDuration, formatInstant, type Instant } from '../model/time.ts';
import { lengthText, minuteText, scopeText } from './audit/words.ts';
import { type Cell, grid, page, paint, type Screen } from './terminal/screen.ts';
import { cutMiddle } from './terminal/shorten.ts';

export function publicSilence<T extends Silence>({ startsAt, endsAt, findings, ...rest }: T) {
  return {
    ...rest,
    findings: findings?.map(({ notifiedAt, ...finding }) => finding),
    startsAt: formatInstant(startsAt),
    endsAt: formatInstant(endsAt),
  };
}

export function silenceLines(silences: readonly Silence[], now: Instant, screen: Screen): string[] {
  const rows = silences.flatMap(({ id, by, reason, startsAt, endsAt, endedBy, ...scope }): Cell[][] => {
    const state = endsAt > now ? `${lengthText(endsAt - now)} left` : `ended${endedBy ? ` by ${endedBy}` : ''}`;
    return [
      [id, { text: scopeText(scope), tone: 'strong' }],
      ['', `${minuteText(startsAt)} to ${minuteText(endsAt)} UTC, ${state}`],
      ['', `${by}: ${reason}`],
    ];
  });
  return grid(rows, screen, '  ');
}

export function renderSilenceTable(
  { silences, maintenance }: { silences: Silence[]; maintenance: MaintenanceWindow[] },
  now: Instant,
  screen: Screen,
): string {
  const windows = maintenance.flatMap((window): Cell[][] => [
    [cutMiddle(window.name, 24), { text: scopeText(window), tone: 'strong' }],
    ['', `${window.days.join(', ')} at ${window.start} ${window.timeZone}, for ${formatDuration(window.duration)}`],
  ]);
  return page(
    silences.length ? [paint(screen, 'strong', 'Silences'), ...silenceLines(silences, now, screen)] : ['No silences.'],
    windows.length ? [paint(screen, 'strong', 'Maintenance windows'), ...grid(windows, screen, '  ')] : [],
  );
}
