import { isNamespaceTier, type Tier } from '../../kube/permission.ts';
import type { ClusterSpec } from '../../model/cluster.ts';
import type { Command } from '../../model/remedy.ts';
import { commandLine, remedyText } from '../../model/remedy-text.ts';
import type { Diagnosis, Obstacle } from './diagnosis.ts';

export interface Prescribed extends Diagnosis {
  /** The function in which the diagnosis was made. */
  function?: string;
  /** The rules that cannot be checked, wholly or for some replicas, because something is missing. */
  blinded: string[];
  /** The command that grants what is missing, and keeps each option as it is. */
  grant: Command;
}

const KEPT: readonly (string | undefined)[] = ['granted', 'partly granted', 'granted, but off'];

export function prescribe(
  diagnosis: Diagnosis,
  cluster: Pick<ClusterSpec, 'name' | 'origin' | 'source' | 'cover'> | undefined,
  config: string | undefined,
): Prescribed {
  const { options, missing, obstacles } = diagnosis;
  const state = (tier: Tier): string | undefined => options.find((option) => option.tier === tier)?.state;
  const isKept = (tier: Tier): boolean => KEPT.includes(state(tier));
  // Where hardly anything is granted yet, nobody has chosen to go without Secrets.
  const noSecrets =
    diagnosis.allowed > missing.length &&
    state('secrets') === 'not granted' &&
    !isKept('client-secrets') &&
    !isKept('secrets-in') &&
    !missing.some(({ tier }) => tier === 'endpoints');
  const words = [
    ...(config === undefined ? [] : ['--config', config]),
    ...(cluster && cluster.origin !== 'kubeconfig' ? ['--cluster', cluster.name] : []),
    ...(cluster?.source.type === 'eks' ? ['--group', 'rotawatch'] : []),
    ...(cluster && cluster.cover !== 'auto' && cluster.cover.length > 0 ? ['--cover', cluster.cover.join()] : []),
    ...options.flatMap(({ tier, namespaces = ['*'] }) =>
      isNamespaceTier(tier) && isKept(tier) ? [`--${tier}`, namespaces.join()] : [],
    ),
    ...(noSecrets ? ['--no-secrets'] : []),
    ...(['client-secrets', 'port-forward', 'canary', 'trust-bundles'] as const)
      .filter(isKept)
      .map((tier) => `--${tier}`),
  ];
  return {
    ...diagnosis,
    blinded: [...new Set([...missing, ...obstacles].flatMap(({ rules }) => rules))].sort(),
    grant: ['rotawatch', 'rbac', ...words, { shell: '|' }, 'kubectl', 'apply', '-f', '-'],
  };
}

/** As the JSON format shows it, where commands and cures are strings. */
export function withCureTexts(prescribed: Prescribed) {
  const asText = ({ cure, ...rest }: Obstacle) => ({
    ...rest,
    cure: typeof cure === 'object' ? remedyText(cure) : cure,
  });
  const { obstacles, limits, grant } = prescribed;
  return { ...prescribed, obstacles: obstacles.map(asText), limits: limits.map(asText), grant: commandLine(grant) };
}
