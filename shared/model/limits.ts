const KIB = 1024;
const MIB = 1024 * KIB;

/** Past one of these comes a refusal that names it. The manual's table of limits is tested against this one. */
export const LIMITS = {
  apiReplyBytes: 16 * MIB,
  apiTotalBytes: 128 * MIB,
  secretBytes: MIB,
  metricsReplyBytes: 128 * MIB,
  metricsLineBytes: 64 * KIB,
  fileBytes: 16 * MIB,
  yamlAliases: 20_000,
  yamlNesting: 64,
  /** Words, punctuation and line ends of a file; and its values once aliases are expanded. */
  yamlTokens: 1_000_000,
  /** For each component, and for each endpoint. */
  replicas: 5000,
  certificates: 5000,
  /** The replicas of one workload, times the certificates that each is asked for. */
  servedByWorkload: 20_000,
  chainLength: 16,
  namesForCertificate: 16,
  /** Of one kind, outside the control plane. */
  objectsInNamespace: 5000,
  /** As the API sends them: one list's objects in one namespace, and all that are read there by name. */
  bytesInNamespace: 128 * MIB,
  objectBytes: 4 * MIB,
  /** What is kept in memory of one list of an area. */
  listBytes: 64 * MIB,
  ingressCertificates: 2000,
  /** Of load balancers, for one namespace. */
  listeners: 200,
  listItems: 20_000,
} as const;
