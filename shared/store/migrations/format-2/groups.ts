interface StoredFinding {
  id: string;
  rule: string;
  namespace?: string;
  replicas: string[];
  group?: string;
}

interface StoredOpenFinding {
  finding: StoredFinding;
  absorbed?: string[];
  groupBy?: string[];
  toldReplicas?: number;
}

interface Stored {
  view: { findings: StoredFinding[] };
  memory?: { findings: Record<string, StoredOpenFinding> };
}

const FOLDED_DATES = /^(renewal-overdue|certificate-expired) component\|/;
const FRONT_PROXY = 'client-rejected front-proxy-client';

/**
 * Each finding is a group of its own. One that stood for several certificates is left under the key of their group,
 * so the next check that sees them continues it in a finding for each.
 */
export function addGroups({ view, memory }: Stored): void {
  for (const finding of view.findings) finding.group = finding.id;
  if (!memory) return;
  const entries = Object.entries(memory.findings).map(([key, open]): [string, StoredOpenFinding] => {
    const { id, namespace = '', replicas } = open.finding;
    const isOfOneOwner = FOLDED_DATES.test(key) || (key === FRONT_PROXY && namespace !== '');
    return [
      isOfOneOwner ? `${key}|${namespace}` : key,
      {
        ...open,
        absorbed: open.absorbed ?? [],
        finding: { ...open.finding, group: id },
        groupBy: [],
        toldReplicas: replicas.length,
      },
    ];
  });
  memory.findings = Object.fromEntries(entries);
}
