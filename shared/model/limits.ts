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
  replicas: 32,
  certificates: 64,
  /** The ready pods of one Service. */
  pods: 500,
  chainLength: 16,
  namesForCertificate: 16,
  /** Of one kind, outside the control plane. */
  objectsInNamespace: 2000,
  ingressCertificates: 500,
  listItems: 20_000,
} as const;
