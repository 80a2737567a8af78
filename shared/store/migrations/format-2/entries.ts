interface StoredCertificate {
  name: string;
  dependsOn: string[];
  locations: object;
  superseded: object;
  madeAtStart?: boolean;
}

interface StoredTrust {
  locations: Record<string, { list: string; stage: string; behind?: boolean }>;
  disputed?: Record<string, { since: number; wanted: boolean }>;
}

interface Stored {
  view: { certificates: { name: string; source?: string }[] };
  memory?: {
    certificates: Record<string, object>;
    trust?: Record<string, object>;
    findings: Record<string, { finding: { certificate?: string }; certificateId?: string }>;
  };
}

/**
 * Each certificate becomes an entry with one server group, which keeps its id. Stored data does not say which of them
 * share a Secret, so the next check joins those, as it joins any that come to share one.
 */
export function makeEntries({ view, memory }: Stored): void {
  if (!memory) return;
  const sources = new Map(view.certificates.map(({ name, source }) => [name, source]));
  for (const [id, stored] of Object.entries(memory.certificates)) {
    const { dependsOn, locations, superseded, madeAtStart = false, ...rest } = stored as StoredCertificate;
    const source = sources.get(rest.name);
    const servers = { [id]: { dependsOn, locations } };
    memory.certificates[id] = { ...rest, id, madeAtStart, clocks: superseded, servers, ...(source && { source }) };
  }
}

/** An open finding knew its certificate only by name. */
export function addCertificateIds({ memory }: Stored): void {
  if (!memory) return;
  const certificates = Object.entries(memory.certificates) as [string, StoredCertificate][];
  const ids = new Map<string | undefined, string>(certificates.map(([id, { name }]) => [name, id]));
  for (const open of Object.values(memory.findings)) {
    const id = ids.get(open.finding.certificate);
    if (id !== undefined) open.certificateId = id;
  }
}

/** The locations and clocks of CA sets get the form that those of chains have. */
export function trackTrustAsChains({ memory }: Stored): void {
  if (!memory) return;
  memory.trust ??= {};
  for (const [id, stored] of Object.entries(memory.trust)) {
    const { locations, disputed = {}, ...rest } = stored as StoredTrust;
    const all = Object.entries(locations);
    const source = all.find(([, { stage }]) => stage === 'source');
    memory.trust[id] = {
      ...rest,
      ...(source && { source: source[0], current: { id: source[1].list } }),
      locations: Object.fromEntries(
        all.map(([key, { list, behind: _, ...place }]) => [key, { ...place, held: [{ id: list }] }]),
      ),
      behind: all.filter(([, { behind }]) => behind).map(([key]) => key),
      clocks: Object.fromEntries(
        Object.entries(disputed).map(([ca, { since, wanted }]) => [
          `${wanted ? 'lacks' : 'keeps'} ${ca}`,
          { at: since, arrival: 'rollout' },
        ]),
      ),
    };
  }
}
