interface StoredServed {
  turn?: object;
  schedule?: object;
}

interface StoredState {
  view: { certificates: { served: StoredServed[] }[] };
  memory?: {
    probes: Record<string, { kind?: string; seen: boolean; component?: string }>;
    certificates: Record<
      string,
      {
        area: string;
        component: string;
        locations: Record<string, { stage: string; probe: string; sampled?: boolean }>;
      }
    >;
  };
  observer?: {
    observedBefore?: boolean;
    serverTookClient?: boolean;
    replicas: Record<string, { answered?: boolean; servedMetrics?: boolean }>;
    sightings?: object;
    handshakes?: object;
    waitingSince?: object;
  };
}

export function renameObserverFields({ view, observer }: StoredState): void {
  for (const served of view.certificates.flatMap((certificate) => certificate.served)) {
    if (served.turn) served.schedule = served.turn;
    delete served.turn;
  }
  if (!observer) return;
  observer.observedBefore ??= false;
  observer.serverTookClient ??= false;
  for (const known of Object.values(observer.replicas)) {
    known.answered ??= false;
    known.servedMetrics ??= false;
  }
  observer.handshakes = observer.sightings ?? { replies: {}, certificates: {} };
  delete observer.sightings;
  observer.waitingSince = {};
}

/** Format 2 remembered only each pod as seen. A workload was seen if one of its replicas is known to hold a certificate. */
export function markWorkloadsSeen({ memory }: StoredState): void {
  if (!memory) return;
  for (const { area, component, locations } of Object.values(memory.certificates)) {
    for (const { stage, probe, sampled } of Object.values(locations)) {
      if (stage !== 'replica' || sampled) continue;
      memory.probes[`group|${area}/${component}`] = { kind: 'group', seen: true };
      const known = memory.probes[probe];
      if (known?.kind === 'in-pod') known.component = component;
    }
  }
}
