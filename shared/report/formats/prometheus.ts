import { printable } from '../../model/text.ts';

export type Sample = [labels: Record<string, string | undefined>, value: number];

/**
 * One metric in the text format, without timestamps, which the textfile collector refuses. It also refuses a
 * whole file for a repeated series, so of samples with equal labels the greatest is kept.
 */
function metric(type: 'gauge' | 'counter', name: string, help: string, samples: Sample[]): string {
  const series = new Map<string, number>();
  for (const [labels, value] of samples) {
    const pairs = Object.entries(labels).flatMap(([key, text]) =>
      text === undefined ? [] : `${key}="${printable(text).replace(/["\\]/g, '\\$&')}"`,
    );
    const id = `rotawatch_${name}${pairs.length ? `{${pairs.join(',')}}` : ''}`;
    series.set(id, Math.max(value, series.get(id) ?? value));
  }
  if (!series.size) return '';
  const lines = [...series].map(([id, value]) => `${id} ${value}\n`);
  return `# HELP rotawatch_${name} ${help}\n# TYPE rotawatch_${name} ${type}\n${lines.join('')}`;
}

export const gauge = (name: string, help: string, samples: Sample[]): string => metric('gauge', name, help, samples);
export const counter = (name: string, help: string, samples: Sample[]): string =>
  metric('counter', name, help, samples);
