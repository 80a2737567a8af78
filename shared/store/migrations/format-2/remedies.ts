interface StoredFinding {
  summary: string;
  certificate?: string;
  remedy: string | (string | { shell: string }[])[];
}

interface StoredState {
  view: { findings: StoredFinding[] };
  memory?: { findings: Record<string, { finding: StoredFinding }> };
}

export function splitRemedies({ view, memory }: StoredState): void {
  const open = Object.values(memory?.findings ?? {}).map(({ finding }) => finding);
  for (const finding of [...view.findings, ...open]) splitRemedy(finding);
}

/**
 * A remedy was one text, in which a line that started with `$ ` was a quoted command. A name with a line break could
 * forge such a line, so the remedy of a finding that has such a name stays prose.
 */
export function splitRemedy(finding: StoredFinding): void {
  const { summary, certificate = '', remedy } = finding;
  if (typeof remedy !== 'string') return;
  const mayBeForged = `${summary}${certificate}`.includes('\n');
  const lines = mayBeForged ? [remedy] : remedy.split('\n');
  finding.remedy = lines
    .filter(Boolean)
    .map((line) => (line.startsWith('$ ') && !mayBeForged ? [{ shell: line.slice(2) }] : line));
}
