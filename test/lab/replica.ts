import { randomBytes, randomUUID } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { Agent } from 'node:https';
import { join } from 'node:path';
import { type Api, chainServedAt, connectApi, ignoring, servedAt } from './api.ts';
import type { CertificateName } from './catalog.ts';
import { COMPONENTS, type Component, podPlace } from './components.ts';
import { replaceFile, writeKeyPair } from './files.ts';
import { flags } from './flags.ts';
import { createMirror, type Mirror } from './mirror.ts';
import { type Container, containerId, type StaticPod } from './mirror-pod.ts';
import { type Certificate, type Identity, pem } from './pki.ts';
import { LOOPBACK } from './ports.ts';
import { launch, type Running } from './process.ts';
import type { Site } from './site.ts';
import { Hopeless, until } from './wait.ts';

const BACK_OFF_MS = 1000;
const TERMINATION_GRACE_MS = 5000;
const LOG_TAIL_BYTES = 2048;

/** A component on a node: its files, its process and its mirror pod. */
export class Replica {
  readonly component: Component;
  readonly node: string;
  readonly namespace: string;
  /** The pod's name. */
  readonly name: string;
  readonly port: number;
  readonly address: string;
  readonly folder: string;
  readonly mirror: Mirror;
  /** Sends a request to this replica itself, as the administrator. */
  readonly api: Api;
  /** What its files hold. */
  readonly installed = new Map<CertificateName, Certificate>();
  readonly clientCaFile: string;
  readonly auditFile: string;
  /** PEM of the CAs that its kubeconfig will trust at its next start. */
  serverCas: string;
  /** The client certificate that `api` presents. */
  admin: Certificate;
  declaredPort: number;
  autoRestart: boolean;
  ready = false;
  frozen = false;

  readonly #site: Site;
  readonly #binary: string;
  readonly #runs: Running[] = [];
  readonly #agent = new Agent({ keepAlive: true, maxSockets: 16, maxCachedSessions: 0 });
  #pod = staticPod(1);
  #wanted = false;
  #backOff?: NodeJS.Timeout;

  constructor(site: Site, component: Component, node: string, port: number, binary: string) {
    this.#site = site;
    this.#binary = binary;
    this.component = component;
    this.node = node;
    ({ namespace: this.namespace, name: this.name } = podPlace(site.settings.layout, component, node));
    this.port = this.declaredPort = port;
    this.address = `${LOOPBACK}:${port}`;
    this.folder = join(site.folder, node, component);
    this.autoRestart = site.settings.autoRestart;
    this.clientCaFile = join(this.folder, 'client-ca.crt');
    this.auditFile = join(this.folder, 'audit.log');
    this.serverCas = site.caBundle;
    this.admin = site.admin;
    this.api = (method, path, body) => connectApi(() => ({ port }), this.admin, this.#agent)(method, path, body);
    this.mirror = createMirror(site, this, () => this.#pod);
    mkdirSync(this.folder, { recursive: true });
    this.writeClientCas(site.signers.client);
    site.onStop(async () => {
      this.detach();
      await this.#runs.at(-1)?.kill();
      this.#agent.destroy();
    });
  }

  get pid(): number | undefined {
    return this.running ? this.#runs.at(-1)?.pid : undefined;
  }

  get running(): boolean {
    return this.#runs.at(-1)?.alive() ?? false;
  }

  get answering(): boolean {
    return this.ready && !this.frozen;
  }

  get revision(): number {
    return this.#pod.revision;
  }

  get restartCount(): number {
    return this.#pod.containers.length - 1;
  }

  get lastExit(): Container['exit'] {
    return this.#pod.containers.findLast(({ exit }) => exit)?.exit;
  }

  /** The output of all its runs. */
  log(): string {
    return this.#runs.map((run) => run.log()).join('');
  }

  metrics(): Promise<string> {
    return this.api('GET', '/metrics');
  }

  served(serverName: string = COMPONENTS[this.component].serverName): Promise<Identity> {
    return servedAt({ port: this.port }, serverName);
  }

  servedChain(serverName: string = COMPONENTS[this.component].serverName): Promise<string> {
    return chainServedAt({ port: this.port }, serverName);
  }

  file(name: CertificateName): string {
    return join(this.folder, `${name}.pem`);
  }

  write(name: CertificateName, certificate: Certificate): void {
    if (this.installed.get(name) === certificate) return;
    this.installed.set(name, certificate);
    writeKeyPair(this.file(name), certificate);
  }

  writeClientCas(...cas: Certificate[]): void {
    replaceFile(this.clientCaFile, pem(...cas));
  }

  /** Whether it takes this client certificate for good, or answers 401. */
  async accepts(client: Certificate): Promise<boolean> {
    const request = connectApi(() => ({ port: this.port }), client);
    return (await request('GET', '/healthz').catch(ignoring(401))) !== undefined;
  }

  async start(): Promise<void> {
    if (this.running) return;
    clearTimeout(this.#backOff);
    this.#wanted = true;
    const run = await this.#launch();
    const health = this.component === 'kube-apiserver' ? '/readyz' : '/healthz';
    const healthy = () => {
      if (!run.alive()) throw new Hopeless(`${this.name} exited while starting:\n${run.log().slice(-4000)}`);
      return this.api('GET', health);
    };
    await until(`${this.name} is ready`, healthy, { intervalMs: 100, timeoutMs: 180_000 });
    this.ready = run.alive();
    // While this apiserver was down there may have been none to take the other replicas' news.
    const outdated = this.component === 'kube-apiserver' ? this.#site.replicas : [this];
    await Promise.all(outdated.map(({ mirror }) => mirror.publish()));
  }

  /** Ends the process, and keeps it down until `start`. A leader gives up its lease only on SIGTERM. */
  async stop(signal: 'SIGTERM' | 'SIGKILL' = 'SIGTERM'): Promise<void> {
    const run = this.#runs.at(-1);
    this.detach();
    this.thaw();
    // An apiserver would drain its watches for a minute.
    run?.signal(this.component === 'kube-apiserver' ? 'SIGKILL' : signal);
    const impatience = setTimeout(() => run?.signal('SIGKILL'), TERMINATION_GRACE_MS);
    await run?.exited;
    clearTimeout(impatience);
    await this.mirror.publish();
  }

  /** A new container in the same pod, so the restart count rises by one. */
  async restart(signal?: 'SIGTERM' | 'SIGKILL'): Promise<void> {
    await this.stop(signal);
    await this.start();
  }

  /** A new pod, with a new hash and a restart count of 0. */
  async replacePod(revision: number): Promise<void> {
    await this.stop();
    this.#pod = staticPod(revision);
    await this.start();
  }

  /** The port stays open and the pod stays ready, but nothing answers. */
  freeze(): void {
    this.frozen = true;
    this.#runs.at(-1)?.signal('SIGSTOP');
  }

  thaw(): void {
    this.frozen = false;
    this.#runs.at(-1)?.signal('SIGCONT');
  }

  /** As with a kubelet, the pod comes back with a new uid and nothing restarts. */
  async deleteMirrorPod(): Promise<void> {
    await this.mirror.withdraw();
    await this.mirror.restore();
  }

  /** Stops acting as its kubelet, and leaves the process as it is. */
  detach(): void {
    this.#wanted = this.ready = false;
    clearTimeout(this.#backOff);
  }

  async #launch(): Promise<Running> {
    const args = flags(this.#site, this);
    const argv = [this.#binary, ...args];
    // Collecting garbage less often saves a good part of the processor time that a start takes.
    // The limit is for the benchmark's large cluster, whose garbage would otherwise grow past 12 GB.
    const options = { env: { GOGC: '300', GOMEMLIMIT: '6GiB' }, cwd: this.folder };
    const { lease } = this.#site;
    const isShared = lease.pooled && this.#runs.length === 0;
    const run = isShared ? await lease.program(this.component, argv, options) : launch(argv, options);
    const command = [this.component, ...args];
    const container: Container = { id: containerId(randomUUID()), startedAt: new Date(), command };
    this.#runs.push(run);
    this.#pod.containers.push(container);
    void run.exited.then(({ code }) => {
      this.#agent.destroy();
      container.exit = { code, at: new Date(), logTail: run.log().slice(-LOG_TAIL_BYTES) };
      if (this.#wanted && run === this.#runs.at(-1)) this.#afterCrash();
    });
    return run;
  }

  // Nobody awaits these steps. A start that fails ends in another exit, and so comes back here.
  #afterCrash(): void {
    this.ready = this.frozen = false;
    this.mirror.publish().catch(() => undefined);
    if (this.autoRestart) this.#backOff = setTimeout(() => this.start().catch(() => undefined), BACK_OFF_MS);
  }
}

function staticPod(revision: number): StaticPod {
  return { revision, hash: randomBytes(16).toString('hex'), seenAt: new Date(), containers: [] };
}
