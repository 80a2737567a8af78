import type { Focus, Grounds } from '../model/focus.ts';
import type { Head } from '../model/head.ts';
import type { CertificateMemory, OpenFinding } from '../model/memory.ts';
import type { ClusterState } from '../model/state.ts';

/** What the judge will want to know from the next observation. Nothing before a first check, which sees everything. */
export function focusOf({ head, state: { memory } }: { head: Head; state: ClusterState }): Focus | undefined {
  return (
    memory && {
      previousCheckAt: head.checkedAt,
      probes: groundsOf(Object.values(memory.findings)).probes,
      certificates: new Set(Object.entries(memory.certificates).flatMap(([id, each]) => (isUnsettled(each) ? id : []))),
      clientCertificateInDoubt: memory.clients.superseded.length > 0,
    }
  );
}

function isUnsettled({ rotation, superseded, locations }: CertificateMemory): boolean {
  return (
    rotation !== undefined ||
    Object.values(locations).some(({ mixed, held }) => mixed || held.some(({ sha256 }) => superseded[sha256]))
  );
}

export function groundsOf(findings: readonly OpenFinding[]): Grounds {
  return {
    areas: new Set(findings.map(({ finding }) => finding.area)),
    components: new Set(findings.map(({ finding }) => finding.component)),
    probes: new Set(findings.flatMap(({ dependsOn }) => dependsOn)),
  };
}
