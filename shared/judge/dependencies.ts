import type { FindingDependencies } from '../model/finding-dependencies.ts';
import type { CertificateMemory, Memory, OpenFinding } from '../model/memory.ts';
import type { ProbeId } from '../model/probe.ts';
import { locationsIn, staleLocationsIn } from './track/rotations.ts';

export function dependenciesOf(findings: readonly OpenFinding[]): FindingDependencies {
  return {
    areas: new Set(findings.map(({ finding }) => finding.area)),
    components: new Set(findings.map(({ finding }) => finding.component)),
    probes: new Set(findings.flatMap(({ dependsOn }) => dependsOn)),
  };
}

/** The probes of open findings and unfinished rotations, for which a cached answer will not do. */
export function probesToRefresh({ findings, certificates }: Memory): Set<ProbeId> {
  const ofRotations = Object.values(certificates)
    .filter(isRotating)
    .flatMap(({ servers }) => Object.values(servers))
    .flatMap(({ dependsOn, locations }) => [...dependsOn, ...Object.values(locations).map(({ probe }) => probe)]);
  return new Set([...dependenciesOf(Object.values(findings)).probes, ...ofRotations]);
}

function isRotating(entry: CertificateMemory): boolean {
  const isMixed = locationsIn(entry).some(({ mixed }) => mixed);
  return entry.rotation !== undefined || isMixed || staleLocationsIn(entry).length > 0;
}
