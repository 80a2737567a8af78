/** What one observation takes, in measures that do not depend on the machine or on the network's speed. */
export interface Work {
  /** Of the API's objects, uncompressed. */
  bytes: number;
  handshakes: number;
  /** Asked of AWS, or of the answers that the process has kept. */
  balancers: number;
  acmCertificates: number;
}

export const NO_WORK: Readonly<Work> = { bytes: 0, handshakes: 0, balancers: 0, acmCertificates: 0 };

/** How much of one invocation of a stack's `check` function a cluster needs. */
export interface ClusterSize {
  /** In percent, for the most work that its checks take. */
  share: number;
  /** It was taken out of a batch, and stays out until one of its checks has ended. */
  isolated?: true;
}
