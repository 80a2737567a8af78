import type { Area } from './area.ts';
import type { ProbeId } from './probe.ts';

/** What must be read again to confirm some findings. */
export interface FindingDependencies {
  areas: ReadonlySet<Area>;
  components: ReadonlySet<string>;
  probes: ReadonlySet<ProbeId>;
}
