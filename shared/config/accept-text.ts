import type { Area } from '../model/area.ts';
import { yamlText } from './starter.ts';

/** An area, or a component of the control plane. */
export interface AreaOrComponent {
  area: Area;
  component?: string;
}

/** The setting `accept` that does without these, as lines of YAML. */
export function acceptLines(parts: readonly AreaOrComponent[], reason: string): string[] {
  const item = ({ area, component }: AreaOrComponent): string[] => [
    `  - area: ${area}`,
    ...(component ? [`    component: ${yamlText(component)}`] : []),
    `    reason: ${reason}`,
  ];
  return ['accept:', ...parts.flatMap(item)];
}
