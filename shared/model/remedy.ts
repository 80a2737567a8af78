/** What someone may have to do. */
export type RemedyAction =
  /** Make replicas serve the current certificate. The default is `restart`. */
  | 'reload'
  /** Make a copy follow its source. The default is `reload`. */
  | 'copy'
  /** Get a new certificate. */
  | 'renew'
  /** Make clients accept the current certificate. */
  | 'trust'
  /** Get a certificate with a name that the current one lacks. */
  | 'add-name'
  | 'restart'
  /** Give a component a client certificate that the apiserver accepts. */
  | 'renew-client'
  | 'read-log'
  /** Read the log of the run that ended. */
  | 'read-last-log'
  | 'approve-csrs';

/** What a remedy is to be applied to. */
export interface RemedyTarget {
  replicas: readonly { name: string; node?: string }[];
}

/**
 * Prose, in which a line that starts with `$ ` is a command, quoted for a POSIX shell. The judge adds the cluster's
 * context to kubectl, oc, cmctl and rotawatch.
 */
export type Remedy = string | ((target: RemedyTarget) => string);

export type Remedies = Partial<Record<RemedyAction, Remedy>>;

/** What the discoverers know about repairs. The first of certificate, component and cluster that has one is used. */
export interface RemedyBook {
  /** By the certificate's id. */
  certificates: ReadonlyMap<string, Remedies>;
  components: ReadonlyMap<string, Remedies>;
  cluster: Remedies;
}
