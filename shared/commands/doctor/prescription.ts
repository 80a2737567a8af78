import type { Tier } from '../../kube/permission.ts';
import { type CoverWord, OPTIONAL_AREAS } from '../../model/area.ts';
import type { ClusterSpec } from '../../model/cluster.ts';
import type { Command } from '../../model/remedy.ts';
import { commandLine, remedyText } from '../../model/remedy-text.ts';
import { distinct } from '../../model/text.ts';
import type { Diagnosis, Obstacle } from './diagnosis.ts';

export interface Prescribed extends Diagnosis {
  /** The function in which the diagnosis was made. */
  function?: string;
  /** The rules that cannot be checked, wholly or for some replicas, because something is missing. */
  blinded: string[];
  /** The command that grants what is missing, and takes nothing away. */
  grant: Command;
  /** The same command, which also turns on the areas that are off, or allows port-forward to what is unseen. */
  grantAreas?: Command;
  allowPortForward?: Command;
  /** Where in the configuration this cluster's `accept` goes. */
  acceptIn: 'cluster' | 'discovery' | 'file';
}

interface Additions {
  cover?: readonly CoverWord[];
  portForward?: boolean;
  portForwardIn?: readonly string[];
}

const NAMED_OPT_INS = ['client-secrets', 'port-forward', 'canary', 'trust-bundles'] as const;

const KEPT: readonly (string | undefined)[] = ['granted', 'partly granted', 'granted, but off'];

export function prescribe(
  diagnosis: Diagnosis,
  cluster: Pick<ClusterSpec, 'name' | 'origin' | 'source'> | undefined,
  config: string | undefined,
): Prescribed {
  const { options, missing, obstacles, unseen, areasOn, areasOff } = diagnosis;
  const state = (tier: Tier): string | undefined => options.find((option) => option.tier === tier)?.state;
  const isKept = (tier: Tier): boolean => KEPT.includes(state(tier));
  // Where hardly anything is granted yet, nobody has chosen to go without Secrets.
  const noSecrets =
    diagnosis.allowed > missing.length &&
    state('secrets') === 'not granted' &&
    !isKept('client-secrets') &&
    !isKept('secrets-in') &&
    !missing.some(({ tier }) => tier === 'endpoints');
  const rbac = ({
    cover = areasOn?.length === OPTIONAL_AREAS.length ? ['all'] : areasOn,
    portForward = false,
    portForwardIn = [],
  }: Additions): Command => [
    ...['rotawatch', 'rbac', '--add'],
    ...(config === undefined ? [] : ['--config', config]),
    ...(cluster && cluster.origin !== 'kubeconfig' ? ['--cluster', cluster.name] : []),
    ...(cluster?.source.type === 'eks' ? ['--group', 'rotawatch'] : []),
    ...(cover ? ['--cover', cover.join() || 'none'] : []),
    ...(noSecrets ? ['--no-secrets'] : []),
    // `--add` keeps what these granted. They are repeated for the objects that have come since.
    ...NAMED_OPT_INS.filter((tier) => isKept(tier) || (tier === 'port-forward' && portForward)).map(
      (tier) => `--${tier}`,
    ),
    ...(portForwardIn.length > 0 ? ['--port-forward-in', portForwardIn.join()] : []),
    ...[{ shell: '|' }, 'kubectl', 'apply', '-f', '-'],
  ];
  const portForward = unseen.some((each) => each.portForward);
  const portForwardIn = distinct(unseen.flatMap((each) => each.portForwardIn)).sort();
  return {
    ...diagnosis,
    blinded: [...new Set([...missing, ...obstacles].flatMap(({ rules }) => rules))].sort(),
    grant: rbac({}),
    grantAreas: areasOff.length > 0 ? rbac({ cover: ['all'] }) : undefined,
    allowPortForward: portForward || portForwardIn.length > 0 ? rbac({ portForward, portForwardIn }) : undefined,
    acceptIn:
      !cluster || cluster.origin === 'config' ? 'cluster' : cluster.origin === 'kubeconfig' ? 'file' : 'discovery',
  };
}

/** As the JSON format shows it, where commands and cures are strings. */
export function withCureTexts(prescribed: Prescribed) {
  const asText = ({ cure, ...rest }: Obstacle) => ({
    ...rest,
    cure: typeof cure === 'object' ? remedyText(cure) : cure,
  });
  const { obstacles, limits, grant, grantAreas, allowPortForward, acceptIn: _, ...rest } = prescribed;
  return {
    ...rest,
    obstacles: obstacles.map(asText),
    limits: limits.map(asText),
    grant: commandLine(grant),
    grantAreas: grantAreas && commandLine(grantAreas),
    allowPortForward: allowPortForward && commandLine(allowPortForward),
  };
}
