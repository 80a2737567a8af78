import type { AreaFacts } from '../../judge/condition.ts';
import type { Unavailability } from '../../kube/resources/webhooks.ts';
import type { ClusterSignals } from '../../model/observation.ts';
import type { ProbeId } from '../../model/probe.ts';
import type { Remedy } from '../../model/remedy.ts';

/** An APIService that the apiserver calls unavailable. */
export interface UnavailableApi extends Unavailability {
  name: string;
  namespace: string;
  component: string;
  /** The name of the certificate that its pods serve. */
  certificate: string;
  /** Among `dependsOn`, the probe that stands for this APIService. */
  probe: ProbeId;
  dependsOn: ProbeId[];
  remedy: Remedy;
}

export interface WebhookSignals extends ClusterSignals {
  unavailableApis?: UnavailableApi[];
}

export type WebhookFacts = AreaFacts<WebhookSignals>;
