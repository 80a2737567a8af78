import type { Permission } from '../../kube/permission.ts';
import type { LeaseProfile } from '../../kube/resources/leases.ts';
import type { ObjectKey } from '../../kube/resources/secrets.ts';
import { IN_CLUSTER_NAME, type ProfileName } from '../../model/cluster.ts';
import type { Expected } from '../../model/entry.ts';
import type { ComponentSignals, Lifetimes } from '../../model/observation.ts';
import type { Remedies, Remedy } from '../../model/remedy.ts';
import type { ConnectedContext, Gap } from '../context.ts';
import type { PlannedCertificate, Replica } from '../workload.ts';
import type { PodProfile } from './static-pod-replicas.ts';

/** One distribution's control plane. No rule ever asks which it is. */
export interface Profile {
  name: ProfileName;
  cli: 'oc' | 'kubectl';
  components: ComponentProfile[];
  /** Whether the nodes' CSRs are the user's business. */
  csrs: boolean;
  gaps: Gap[];
  /** The control plane runs on machines of a provider. */
  runByProvider?: boolean;
  lifetimes?: Lifetimes;
  /** A gauge in the apiserver's metrics, which gives the seconds left to certificates that no socket shows. */
  expiryMetric?: string;
  /** The remedy for the certificate of the kubeconfig's server, where users do not renew it themselves. */
  renewServer?: string;
  /** The annotation on a node that the distribution is updating. */
  nodeUpdateAnnotation?: readonly [key: string, value: string];
  /** Those that do not follow from the components. */
  permissions?: Permission[];
  /** Certificates that users add, and what to say where their Secrets cannot be named. */
  addedCertificates?: { read(context: ConnectedContext): Promise<CertificateProfile[] | undefined>; caveat: string };
}

/** The certificates of a control plane that rotawatch knows of and does not judge. */
export function notFollowed(certificates: string): Gap {
  return {
    name: 'not-followed',
    label: 'other certificates of the control plane',
    cause: `rotawatch does not follow ${certificates}`,
    rules: [],
  };
}

/** The certificate that an apiserver serves to pods. */
export const APISERVER_SERVING = {
  usage: 'serving',
  arrival: 'reload',
  serverNames: [IN_CLUSTER_NAME],
  mustHaveName: false,
  trust: 'kubeconfig',
} satisfies Partial<CertificateProfile>;

/** Goes before a command that stops an apiserver. */
export const ONE_AT_A_TIME =
  'Go one node at a time. With a single control-plane node, the API is down until it has started again.';

export interface ComponentProfile {
  name: string;
  /** How its replicas are found. With neither they are hidden. */
  pods?: PodProfile;
  /** Tried where `pods` finds none. */
  otherPods?: PodProfile;
  endpointSlice?: boolean;
  /** An API path that serves the metrics of a hidden replica. */
  metricsPath?: string;
  behindKubeconfigServer?: boolean;
  lease?: LeaseProfile;
  certificates: CertificateProfile[];
  /** Those of which only the Secrets can be followed, and only where `--client-secrets` grants them. */
  storedOnly?: CertificateProfile[];
  /** Works out the names that each certificate is served for, and adds the certificates of users. */
  assignNames?(context: ConnectedContext, own: Promise<PlannedCertificate[]>): Promise<PlannedCertificate[]>;
  /** Reads how far its operator has rolled it out. */
  readRollout?(context: ConnectedContext, replicas: Promise<Replica[]>): Promise<ComponentSignals>;
  /** What those two need. */
  permissions?: Permission[];
  readsAtStart?: boolean;
  remedies: Remedies & { restart: Remedy };
}

export interface CertificateProfile
  extends Pick<PlannedCertificate, 'name' | 'usage' | 'arrival' | 'serverNames' | 'remedies'>,
    Partial<Pick<PlannedCertificate, 'mustHaveName' | 'renewer'>> {
  /** What is expected where no Secret is read. By default the replicas are compared with each other. */
  expected?: Exclude<Expected, { from: 'source' }>;
  source?: ObjectKey;
  copies?: ObjectKey[];
  /** The CAs that its clients trust: a ConfigMap, or those of the kubeconfig. */
  trust?: Required<ObjectKey> | 'kubeconfig';
}
