import { storedChains } from '../../model/entry.ts';
import type { CertificateObservation, ComponentObservation } from '../../model/observation.ts';

export interface RevisionCause {
  /** The component's certificates whose change caused it. */
  certificates: CertificateObservation[];
  /** Something else changed too. */
  other: boolean;
}

export function revisionCause(
  { name, revision }: ComponentObservation,
  certificates: readonly CertificateObservation[],
): RevisionCause | undefined {
  if (!revision) return undefined;
  const own = certificates.filter(({ component }) => component === name);
  const changed = revision.changes.map((names) =>
    own.find((each) => storedChains(each).some(({ name }) => names.includes(name))),
  );
  return { certificates: changed.filter((each) => each !== undefined), other: changed.includes(undefined) };
}
