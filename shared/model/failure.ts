import { chartValueOf, type Vantage } from './vantage.ts';

/** The class of a failure, which decides whether what it hides is unknown or merely not covered. */
export type FailureKind =
  /** The cluster has no such thing. */
  | 'absent'
  | 'forbidden'
  | 'no-route'
  /** The peer could not be verified, so it was sent no credential. */
  | 'unverified'
  | 'unauthorized'
  | 'broken';

type Cure = string | undefined | ((vantage?: Vantage) => string);

/** How to get an opt-in. The objects that `rotawatch rbac` prints bind another service account than the chart's. */
function howToAllow(flag: string, vantage?: Vantage): string {
  if (vantage?.type === 'chart') return `set the chart's value ${chartValueOf(flag)} with helm upgrade --reuse-values`;
  return `rotawatch rbac --add ${flag} prints how`;
}

const HOW_TO_REACH = {
  function:
    "Admit the function's network to that port, or check from inside the cluster with the Helm chart and the setting inCluster.",
  chart: "Admit rotawatch's pod to that port, in the NetworkPolicies of a pod's namespace or in a node's firewall.",
  elsewhere: 'Check from inside the cluster with the Helm chart, or open a route from where rotawatch runs.',
};

const howToReach = (vantage?: Vantage): string => HOW_TO_REACH[vantage?.type ?? 'elsewhere'];

/** What to do about each particular failure. */
const CURES = {
  'deadline-passed': 'Raise timeout if the cluster is merely slow.',
  'area-unfinished': 'The next check begins with what was left out. If none finishes, raise timeout.',
  'not-asked': undefined,
  /** Of a whole area or component. Its cure is that of its replicas' or its lists' failure. */
  'never-seen': undefined,
  'no-ready-replica': undefined,
  'no-tls-port':
    "Annotate its server's Service with rotawatch.io/tls-ports: PORT and rotawatch.io/secret: SECRET. With no Service, list it under endpoints.",
  'ingress-off': 'Turn the area ingress on, with cover or --cover.',
  'balancer-area-off': 'Turn the area balancers on, with cover or --cover.',
  'aws-account-unknown': "Give the cluster the setting aws, with the region and a role of its load balancers' account.",
  'aws-denied':
    "Deploy the stack again, and the role of the cluster's account if it has its own. For a role of your own, the manual lists the calls to allow.",
  'aws-unread': 'Check that AWS can be reached from where rotawatch runs. If it is merely slow, raise timeout.',
  'serves-another':
    'If another port serves it, annotate that Service with rotawatch.io/tls-ports: PORT and rotawatch.io/secret: SECRET.',
  'bad-annotation':
    'In rotawatch.io/tls-ports, list the Service\'s ports, as in "https, 5432:postgres". In rotawatch.io/secret, name a Secret of its namespace.',
  'sidecar-answers': (vantage) =>
    `Port-forward bypasses the sidecar. Allow it: ${howToAllow('--port-forward-in NAMESPACE', vantage)}.`,
  'provider-hides': undefined,
  'skipped-by-setting': 'If you want it, take it out of the setting skip.',
  'permission-denied': (vantage) =>
    vantage?.type === 'chart'
      ? "Grant the permission: rotawatch doctor, run in rotawatch's pod, prints the helm upgrade."
      : 'Grant the permission: rotawatch rbac --add prints what is needed.',
  'credential-refused': (vantage) =>
    vantage?.type === 'chart'
      ? "The token of rotawatch's pod is no longer valid. Delete that pod, so that a new one gets a new token."
      : 'The credential has expired or was revoked. Log in again, or make a new one with rotawatch credential.',
  'credential-missing': 'Log in, or make a credential with rotawatch credential.',
  'not-kubernetes': "Check the kubeconfig's server, with its path, and any proxy in front of the cluster.",
  'server-unreachable': 'Check that the cluster is up, and that there is a route to it from where rotawatch runs.',
  'server-silent':
    'No route is missing: the port is open. Check that the apiservers are up, and the balancer or proxy in front of them.',
  'checker-silent':
    "Read the log of the cluster's rotawatch pod. If the cluster does not answer you either, suspect an expired certificate.",
  'checker-never-reported': "Install the chart with reportTo in that cluster. If it is installed, read its pod's log.",
  'server-out-of-date':
    "Renew the certificate. If those dates are fine, check the CA's, and the clock of this machine.",
  'server-ca-unknown': "If the new CA is the right one, put it in rotawatch's kubeconfig or under extraCas.",
  'server-name-missing': 'Reissue the certificate with that name, or set tls-server-name in the kubeconfig.',
  'server-ends-tls': (vantage) =>
    `${howToReach(vantage)} Or allow port-forward: ${howToAllow('--port-forward', vantage)}.`,
  'secret-lacks-key': "Name the certificate's key with the endpoint's key setting.",
  'secret-holds-no-certificate': undefined,
  'reply-too-large': undefined,
  'namespace-crowded': 'Leave that namespace out with the setting namespaces.',
  'ingress-pods-not-found':
    'If pods serve them, name their Service under ingressClasses. If a load balancer does, list it under endpoints.',
  'service-port-unclear': "Name the Service's port with the endpoint's port setting.",
  'service-selects-nothing': "List the servers under the endpoint's addresses instead.",
  'replica-unreachable': (vantage) => `See that the replica is up. ${howToReach(vantage)}`,
  'replica-on-loopback': (vantage) =>
    `Only port-forward reaches it. Allow that: ${howToAllow('--port-forward', vantage)}.`,
  'replica-unlisted': 'If it was removed on purpose, do nothing: it is forgotten after 30 minutes.',
  'port-forward-denied': (vantage) =>
    `${howToReach(vantage)} Or allow port-forward: ${howToAllow('--port-forward', vantage)}.`,
  'port-forward-not-in-use': (vantage) =>
    `${howToReach(vantage)} Or allow port-forward: ${howToAllow('--port-forward-in NAMESPACE', vantage)}.`,
  'peer-unverified': 'Name its CA under extraCas.',
  'peer-needs-port-forward': (vantage) => `Allow port-forward: ${howToAllow('--port-forward', vantage)}.`,
  'not-tls':
    'Check that this is the right port, that its server is well, and that no proxy or firewall answers in its place. An endpoint may need starttls or proxyProtocol.',
  'name-rejected': 'Its server has no certificate for that name. Check the name, and the Secret that should hold one.',
  'starttls-refused': "Turn TLS on in the server, or check the endpoint's port and starttls setting.",
  'csr-awaits-approval': 'Check that the CSR comes from your node, and approve it. kubectl get csr lists it.',
  'kubelet-unverified':
    "Turn on serverTLSBootstrap, or name the CA that signs the kubelets' certificates under extraCas.",
  'token-too-powerful': 'Use the credential that rotawatch credential makes, or a client certificate.',
  'refuses-handshake':
    "If the port is only for the server's own peers, do nothing. Otherwise read its log, mend it, and run rotawatch check --full.",
  'handshake-failed': "No route is missing: the port is open. Read its server's log.",
} satisfies Record<string, Cure>;

export type FailureCode = keyof typeof CURES;

export interface Failure {
  kind: FailureKind;
  /** Absent where the kind says all that code needs to know. */
  code?: FailureCode;
  /** The flag of `rotawatch rbac` that grants the opt-in whose lack this is. */
  grantedBy?: string;
  /** The address answered that nothing listens on that port, so a route to it exists. */
  refused?: boolean;
  /** For people only. */
  cause: string;
}

export type Outcome<T> = { value: T; failure?: undefined } | { value?: undefined; failure: Failure };

/** The flag of `rotawatch rbac` that allows the port-forward which a failure went without. */
export const PORT_FORWARD_FLAGS: Partial<Record<FailureCode, string>> = {
  'replica-on-loopback': '--port-forward',
  'port-forward-denied': '--port-forward',
  'port-forward-not-in-use': '--port-forward-in NAMESPACE',
};

export function cureFor({ code, grantedBy, refused }: Failure, vantage?: Vantage): string | undefined {
  if (grantedBy && vantage?.type === 'chart') return `If you want it, ${howToAllow(grantedBy, vantage)}.`;
  if (grantedBy)
    return `If you want it, rotawatch rbac --add ${grantedBy} prints what to grant, and what that exposes.`;
  if (refused) return refusalCure(code && PORT_FORWARD_FLAGS[code], vantage);
  const cure: Cure = code && CURES[code];
  return typeof cure === 'function' ? cure(vantage) : cure;
}

function refusalCure(flag: string | undefined, vantage?: Vantage): string {
  const cure =
    'No route is missing, unless a firewall rejects the connection. See that the server is up, and listens on that address and port.';
  return flag ? `${cure} If it listens only on loopback, allow port-forward: ${howToAllow(flag, vantage)}.` : cure;
}
