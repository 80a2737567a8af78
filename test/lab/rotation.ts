import { type CatalogEntry, type CertificateName, catalog, INTERNAL_HOST, SERVICE_NAMES } from './catalog.ts';
import { timestamp } from './mirror-pod.ts';
import { writeTlsSecret } from './objects.ts';
import { type Certificate, chain, DAY, fromNow, keyMatches, type MintOptions, mint as mintCertificate } from './pki.ts';
import type { Replica } from './replica.ts';
import type { Site } from './site.ts';
import { until } from './wait.ts';

export interface RotateOptions extends MintOptions {
  /** False returns once the files are written, without waiting for replicas to serve them. */
  wait?: boolean;
}

/** Does the part of OpenShift's operators and cert-syncers: source Secret, then its copy, then each replica's files. */
export async function createRotation(site: Site) {
  const { api, settings, signers } = site;
  const entries: Record<CertificateName, CatalogEntry> = catalog(settings.namedHosts);
  const names = Object.keys(entries) as CertificateName[];
  const heldCopies = new Set<CertificateName>();
  const heldReplicas = new Set<Replica>();

  const mint = (name: CertificateName, options: RotateOptions = {}) => {
    const { signer, subject } = entries[name];
    return mintCertificate({
      keyType: settings.keyType,
      ...subject,
      ...options,
      issuer: options.issuer ?? signers[signer],
    });
  };
  const minted = await Promise.all(names.map(async (name) => [name, await mint(name)]));
  const sources: Record<CertificateName, Certificate> = Object.fromEntries(minted);
  const copies = { ...sources };

  const namesFor = (replica: Replica) => names.filter((name) => entries[name].component === replica.component);

  async function store(secret: string | undefined, certificate: Certificate): Promise<void> {
    if (!secret) return;
    if (settings.layout === 'kubeadm') throw new Error('The kubeadm layout has no Secrets to rotate: use renewNode.');
    const [namespace = '', name = ''] = secret.split('/');
    await writeTlsSecret(api, { namespace, name }, certificate);
  }

  async function install(
    replica: Replica,
    name: CertificateName,
    certificate: Certificate,
    wait = true,
  ): Promise<void> {
    replica.write(name, certificate);
    const serverName = entries[name].subject.names?.[0]?.replace('*', 'any');
    const hidden = name !== 'named' && settings.namedHosts.includes(serverName ?? '');
    if (!wait || !serverName || hidden || !replica.answering || !keyMatches(certificate)) return;
    await until(
      `${replica.name} serves serial ${certificate.serial} for ${serverName}`,
      async () => (await replica.servedChain(serverName)) === chain(certificate),
    );
  }

  async function propagate(name: CertificateName, wait?: boolean): Promise<void> {
    if (heldCopies.has(name)) return;
    await store(entries[name].copy, sources[name]);
    copies[name] = sources[name];
    if (entries[name].arrival === 'rollout') return;
    const following = site.replicas.filter((replica) => namesFor(replica).includes(name) && !heldReplicas.has(replica));
    await Promise.all(following.map((replica) => install(replica, name, copies[name], wait)));
  }

  async function rotate(name: CertificateName, options: RotateOptions = {}): Promise<Certificate> {
    const certificate = await mint(name, options);
    await store(entries[name].source, certificate);
    sources[name] = certificate;
    await propagate(name, options.wait);
    return certificate;
  }

  /** What `kubeadm certs renew` does for one replica: an apiserver reloads its file, and the others must restart. */
  async function renew(replica: Replica, options: RotateOptions = {}): Promise<void> {
    const yearLong = { notAfter: fromNow(365 * DAY), ...options };
    const client = namesFor(replica).find((name) => entries[name].signer === 'client');
    const serving = {
      commonName: 'kube-apiserver',
      names: [...SERVICE_NAMES, replica.node, INTERNAL_HOST, 'localhost'],
    };
    const name = client ?? 'service-network';
    await install(replica, name, await mint(name, client ? yearLong : { ...serving, ...yearLong }));
  }

  async function renewNode(node: string, options?: RotateOptions): Promise<void> {
    for (const replica of site.replicas) if (replica.node === node) await renew(replica, options);
  }

  return {
    renew,
    async storeAll(): Promise<void> {
      const secrets = names.flatMap((name) =>
        [entries[name].source, entries[name].copy].map((at) => store(at, sources[name])),
      );
      await Promise.all(secrets);
    },
    /** What an installer pod does for a new revision, which is why a redeployment cures a stuck replica. */
    installAll(replica: Replica): void {
      heldReplicas.delete(replica);
      for (const name of namesFor(replica)) replica.write(name, copies[name]);
    },
    verbs: {
      rotate,
      renewNode,
      /** Issues a certificate like the named one, and stores it nowhere. */
      mint,
      /** Writes one replica's file, whatever the Secrets hold. */
      install,
      /** What the source Secret holds. */
      current: (name: CertificateName) => sources[name],
      /** The source Secret, as `namespace/name`. */
      secret: (name: CertificateName) => entries[name].source,
      serverName: (name: CertificateName) => entries[name].subject.names?.[0] ?? '',
      hold(...replicas: Replica[]): void {
        for (const replica of replicas) heldReplicas.add(replica);
      },
      /** With no argument, releases every replica that is held. */
      async release(...replicas: Replica[]): Promise<void> {
        const catchingUp = (replicas.length > 0 ? replicas : [...heldReplicas]).flatMap((replica) => {
          heldReplicas.delete(replica);
          const live = namesFor(replica).filter((name) => entries[name].arrival === 'reload');
          return live.map((name) => install(replica, name, copies[name]));
        });
        await Promise.all(catchingUp);
      },
      holdCopy(name: CertificateName): void {
        if (!entries[name].copy) throw new Error(`The Secret of ${name} has no copy to hold.`);
        heldCopies.add(name);
      },
      releaseCopy(name: CertificateName): Promise<void> {
        heldCopies.delete(name);
        return propagate(name);
      },
      /** Makes the source Secret say that it was last written at this time. */
      async backdate(name: CertificateName, time: Date): Promise<void> {
        const path = `/api/v1/namespaces/${entries[name].source.replace('/', '/secrets/')}`;
        const { managedFields = [] } = (await api('GET', path)).metadata;
        // The apiserver ignores a change to the time alone.
        const written = { manager: `lab-${time.getTime()}`, time: timestamp(time) };
        const backdated = managedFields.map((entry: object) => ({ ...entry, ...written }));
        await api('PATCH', path, { metadata: { managedFields: backdated } });
      },
    },
  };
}

export type Rotation = Awaited<ReturnType<typeof createRotation>>;
