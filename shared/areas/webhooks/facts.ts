import type { AreaFacts } from '../../judge/condition.ts';
import type { Unavailability } from '../../kube/resources/webhooks.ts';
import type { ClusterSignals } from '../../model/observation.ts';
import type { ObserverMemory } from '../../model/observer-memory.ts';
import type { ProbeId } from '../../model/probe.ts';
import type { Remedy } from '../../model/remedy.ts';
import type { Instant } from '../../model/time.ts';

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

export interface CallCounts {
  failed: number;
  /** Whether the webhook allowed the request or denied it. */
  answered: number;
}

/** What one apiserver had counted for one webhook. */
export interface KnownCalls extends CallCounts {
  /** When these counts were read. */
  at: Instant;
  /** Present until calls are seen to be answered again. */
  failing?: {
    /** The last reading with failures, by the cluster's clock. */
    stamp: Instant;
    /** How many readings in a row had failures. */
    readings: number;
    /** The last of those had no answered call. */
    allFailed: boolean;
  };
}

/** One process. A counter that `calls` lacks had no failure when it was last read. */
export interface KnownApiserver {
  /** By the cluster's clock. */
  startedAt: Instant;
  calls: Record<string, KnownCalls>;
}

export interface WebhookObserverMemory extends ObserverMemory {
  /** Present while the apiservers' counts of calls are read. */
  webhookCalls?: KnownApiserver[];
}

/** A Service's port, or the host of a URL, that the apiserver calls. */
export interface CalledServer {
  component: string;
  namespace?: string;
  /** For people, such as `the Service shop/policy`. */
  place: string;
  /** How a person can look at it. */
  inspect: Remedy;
  /** Present if its objects alone show that the apiserver cannot trust it. */
  trustFault?: { evidence: string; remedy: Remedy };
  dependsOn: ProbeId[];
}

/** The webhooks of one server whose last calls failed. */
export interface FailingWebhook {
  /** Several if their webhooks have one name, so that the counts do not tell them apart. */
  servers: CalledServer[];
  /** For people, and so is `objects`, which has their configurations. */
  webhooks: string[];
  objects: string[];
  /** All have `failurePolicy: Ignore`. */
  failsOpen: boolean;
  /** Present if this check's reading has failures that the one before had not. */
  newFailures?: NewFailures;
  /** The last reading in which every call had failed, if none has been answered since. */
  allFailedAt?: Instant;
  dependsOn: ProbeId[];
}

export interface NewFailures extends CallCounts {
  /** They have lasted for more readings than one short outage can touch. */
  sustained: boolean;
}

export interface WebhookSignals extends ClusterSignals {
  failingWebhooks?: FailingWebhook[];
  unavailableApis?: UnavailableApi[];
}

export type WebhookFacts = AreaFacts<WebhookSignals>;
