import type { Area as AreaName } from '../../shared/model/area.ts';
import type { Api } from '../../test/lab/api.ts';
import type { Lab } from '../../test/lab/index.ts';
import type { Certificate } from '../../test/lab/pki.ts';
import type { OnStop } from '../../test/lab/teardown.ts';
import type { NamedSocket } from '../blackbox.ts';

/** What the areas of one large cluster share. */
export interface Site {
  lab: Lab;
  api: Api;
  /** cert-manager's issuer. */
  ca: Certificate;
  /** Of every leaf, which saves making thousands. */
  key: string;
  namespaceOf(index: number): string;
  nodeOf(index: number): string;
  onStop: OnStop;
}

export interface StuckReplica {
  area: AreaName;
  replica: string;
  /** What was created together with the rotation. */
  newObject?: 'pod' | 'CRD';
}

/** Rotates one certificate, which reaches all of its replicas but one. */
export type Plant = () => Promise<StuckReplica>;

export interface Area {
  certificates: number;
  sockets: NamedSocket[];
  plantStuckRotation: Plant;
  plantWithNewObject?: Plant;
}

export function lastOf<T>(items: readonly T[]): T {
  const last = items.at(-1);
  if (last === undefined) throw new Error('An area of the large cluster is empty.');
  return last;
}
