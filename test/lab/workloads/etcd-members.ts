import { join } from 'node:path';
import { connectApi, servedAt, upsert } from '../api.ts';
import { etcdEnvironment } from '../etcd.ts';
import { replaceFile, writeKeyPair } from '../files.ts';
import type { Lab } from '../index.ts';
import { base64 } from '../kubeconfig.ts';
import { corePath, ensureNamespace, writeTlsSecret } from '../objects.ts';
import { type Certificate, chain, createCa, issue, type MintOptions, mint, pem } from '../pki.ts';
import { LOOPBACK, reserveAddresses } from '../ports.ts';
import { launch, type Running, scratchFolder } from '../process.ts';
import { program } from '../programs.ts';
import { type OnStop, unlessClusterStopped, withTeardown } from '../teardown.ts';
import { Hopeless, until } from '../wait.ts';
import { ETCD_NAMESPACES, type EtcdLayout, etcdPod, memberFlags } from './etcd-pod.ts';
import { createPod, deletePod, type PodPlace, reportStarted } from './pod.ts';

const USES = ['serving', 'peer'] as const;
type Use = (typeof USES)[number];

export interface EtcdOptions {
  members?: number;
  /** By default the lab's. */
  layout?: EtcdLayout;
  /** By default a CA of its own, as both distributions have. */
  ca?: Certificate;
}

export interface EtcdMember extends PodPlace {
  address: string;
  /** What was last issued for it. */
  current: Partial<Record<Use, Certificate>>;
  served(use?: Use): ReturnType<typeof servedAt>;
  accepts(client: Certificate): Promise<boolean>;
  log(): string;
  restart(): Promise<void>;
}

/** A real etcd cluster that demands client certificates, with a mirror pod for each member. No apiserver uses it. */
export function startEtcdMembers(lab: Lab, options: EtcdOptions = {}) {
  return withTeardown((onStop) => build(lab, options, onStop));
}

async function build({ api, settings }: Lab, options: EtcdOptions, onStop: OnStop) {
  const { members: count = 3, layout = settings.layout === 'kubeadm' ? 'kubeadm' : 'openshift' } = options;
  const namespace = ETCD_NAMESPACES[layout];
  const ca = options.ca ?? (await createCa({ commonName: layout === 'kubeadm' ? 'etcd-ca' : 'etcd-signer' }));
  const [binary, addresses] = await Promise.all([program('etcd'), reserveAddresses(), ensureNamespace(api, namespace)]);
  onStop(addresses.close);
  const { path: folder, remove } = scratchFolder();
  onStop(remove);
  const fileOf = ({ node }: PodPlace, what: string) => join(folder, `${node}-${what}`);

  const places = Array.from({ length: count }, (_, index) => {
    return { namespace, name: `etcd-master-${index}`, node: `master-${index}`, host: addresses.next() };
  });
  const initialCluster = places.map(({ node, host }) => `${node}=https://${host}:2380`).join();

  function createMember(place: PodPlace) {
    const { node, host, name } = place;
    const template = etcdPod(layout, node, host);
    const runs: Running[] = [];
    const pair = (use: Use): [string, string] => [fileOf(place, use), fileOf(place, use)];
    const flags = memberFlags(node, host, { serving: pair('serving'), peer: pair('peer'), cas: fileOf(place, 'cas') });
    const own = [`--data-dir=${fileOf(place, 'data')}`, `--initial-cluster=${initialCluster}`, '--unsafe-no-fsync'];
    onStop(async () => runs.at(-1)?.kill());

    async function start(): Promise<void> {
      const run = launch([binary, ...flags, ...own], { env: etcdEnvironment() });
      runs.push(run);
      await until(`${name} serves`, () => {
        if (!run.alive()) throw new Hopeless(`${name} exited:\n${run.log().slice(-4000)}`);
        return run.log().includes('serving client requests on');
      });
      if (runs.length > 1) return reportStarted(api, place, template, runs.length - 1);
      await createPod(api, place, template);
      onStop(() => deletePod(api, place).catch(unlessClusterStopped));
    }

    const member: EtcdMember = {
      ...place,
      address: `${host}:2379`,
      current: {},
      served: (use = 'serving') => servedAt({ host, port: use === 'serving' ? 2379 : 2380 }, 'localhost'),
      accepts: (client) =>
        connectApi(() => ({ host, port: 2379 }), client)('GET', '/version').then(
          () => true,
          () => false,
        ),
      log: () => runs.map((run) => run.log()).join(''),
      async restart() {
        await runs.at(-1)?.kill();
        await start();
      },
    };
    return { member, start };
  }
  const created = places.map(createMember);
  const members = created.map(({ member }) => member);
  const held = new Set<EtcdMember>();
  let trusted = [ca];

  function writeFiles(): void {
    for (const member of members.filter((each) => !held.has(each))) {
      for (const [use, certificate] of Object.entries(member.current)) writeKeyPair(fileOf(member, use), certificate);
      replaceFile(fileOf(member, 'cas'), pem(...trusted));
    }
  }

  async function store(name: string, certificate: Certificate): Promise<void> {
    await writeTlsSecret(api, { namespace, name }, certificate);
    const data = { [`${name}.crt`]: base64(chain(certificate)), [`${name}.key`]: base64(certificate.key) };
    await upsert(api, corePath('secrets', { namespace }), { metadata: { name: 'etcd-all-certs' }, data });
  }

  /** New serving and peer certificates, which members take from their files at each handshake. */
  async function rotate(rotation: MintOptions = {}, chosen = members): Promise<void> {
    for (const member of chosen) {
      for (const use of USES) {
        const service = layout === 'openshift' && use === 'serving' ? ['etcd.openshift-etcd.svc'] : [];
        const names = [...(layout === 'kubeadm' ? [member.node] : []), 'localhost', ...service, member.host, LOOPBACK];
        const certificate = await mint({ issuer: ca, names, usage: 'both', chain: [], ...rotation });
        member.current[use] = certificate;
        if (layout === 'openshift') await store(`etcd-${use}-${member.node}`, certificate);
      }
    }
    writeFiles();
  }

  /** New CA files, which a member reads only when it starts. */
  async function trust(...cas: Certificate[]): Promise<void> {
    trusted = cas;
    const bundle = { metadata: { name: 'etcd-ca-bundle' }, data: { 'ca-bundle.crt': pem(...cas) } };
    if (layout === 'openshift') await upsert(api, corePath('configmaps', { namespace }), bundle);
    writeFiles();
  }

  await rotate();
  await trust(ca);
  await Promise.all(created.map(({ start }) => start()));
  return {
    ca,
    members,
    client: await issue(ca, { commonName: 'etcd-client' }),
    rotate,
    trust,
    hold(...holding: EtcdMember[]): void {
      for (const member of holding) held.add(member);
    },
    release(): void {
      held.clear();
      writeFiles();
    },
  };
}
