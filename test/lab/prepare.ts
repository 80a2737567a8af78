import { createPrivateKey, randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AUDIT_POLICY } from './audit.ts';
import { SIGNERS, type Signer } from './catalog.ts';
import { COMPONENT_NAMES } from './components.ts';
import { startEtcd } from './etcd.ts';
import { SHARED_FILES } from './flags.ts';
import { rotateFrontProxyClient } from './front-proxy.ts';
import type { Settings } from './options.ts';
import { type Certificate, createCa, createKey, issue } from './pki.ts';
import { takeLease } from './pool/lease.ts';
import { program } from './programs.ts';
import { Replica } from './replica.ts';
import { poolKind } from './reuse.ts';
import { answeringApiservers, type Site } from './site.ts';

/** Starts etcd, and makes the CAs, shared files and replicas of a lab. No replica runs yet. */
export async function prepareSite(settings: Settings, onStop: Site['onStop']): Promise<Site> {
  const lease = await takeLease(poolKind(settings));
  onStop(() => lease.end('discard'));
  const { folder } = lease;
  const [etcdUrl, credentials] = await Promise.all([
    startEtcd(lease),
    lease.reused ? readCredentials(folder) : createCredentials(settings, folder),
  ]);
  const { signers } = credentials;

  const replicas: Replica[] = [];
  const serving = SIGNERS.filter((name) => name !== 'service' && name !== 'client');
  const site: Site = {
    settings,
    lease,
    folder,
    etcdUrl,
    ...credentials,
    caBundle: [...new Set(serving.map((name) => signers[name].cert))].join(''),
    closedPort: await lease.port('closed'),
    replicas,
    // Not through the balancer, whose turns belong to the client under test.
    async api(method, path, body) {
      const [apiserver] = answeringApiservers({ replicas });
      if (!apiserver) throw new Error('No apiserver of the lab is running.');
      return apiserver.api(method, path, body);
    },
    onStop,
  };

  const counts = {
    'kube-apiserver': settings.apiservers,
    'kube-scheduler': settings.schedulers,
    'kube-controller-manager': settings.controllerManagers,
  };
  for (const component of COMPONENT_NAMES) {
    for (let index = 0; index < counts[component]; index++) {
      const binary = await program(component, { version: settings.release });
      replicas.push(new Replica(site, component, `master-${index}`, await lease.port(`${component}-${index}`), binary));
    }
  }
  return site;
}

type Credentials = Pick<Site, 'signers' | 'admin' | 'adminToken' | 'frontProxyCa'>;

const CREDENTIALS = 'credentials.json';

async function createCredentials(settings: Settings, folder: string): Promise<Credentials> {
  const signers = await createSigners(settings);
  const admin = await issue(signers.client, { commonName: 'system:admin', organizations: ['system:masters'] });
  const adminToken = randomUUID();
  const frontProxyCa = await createCa({ commonName: 'front-proxy-ca' });
  writeFileSync(join(folder, SHARED_FILES.frontProxyCa), frontProxyCa.cert);
  await rotateFrontProxyClient({ folder, frontProxyCa });
  writeFileSync(join(folder, SHARED_FILES.auditPolicy), JSON.stringify(AUDIT_POLICY));
  // The apiserver finds no public half in a PKCS#8 key.
  const accountKey = createPrivateKey(await createKey()).export({ type: 'sec1', format: 'pem' });
  writeFileSync(join(folder, SHARED_FILES.accountKey), accountKey);
  writeFileSync(join(folder, SHARED_FILES.tokens), `${adminToken},token-admin,1,system:masters\n`);
  const credentials = { signers, admin, adminToken, frontProxyCa };
  writeFileSync(join(folder, CREDENTIALS), JSON.stringify(credentials));
  return credentials;
}

function readCredentials(folder: string): Credentials {
  return JSON.parse(readFileSync(join(folder, CREDENTIALS), 'utf8'), (key, value) =>
    key === 'notBefore' || key === 'notAfter' ? new Date(value) : value,
  );
}

async function createSigners({ layout, keyType }: Settings): Promise<Record<Signer, Certificate>> {
  const only = layout === 'kubeadm' ? await createCa({ commonName: 'kubernetes', keyType }) : undefined;
  const create = async (name: Signer) => [name, only ?? (await createCa({ commonName: `${name}-signer`, keyType }))];
  return Object.fromEntries(await Promise.all(SIGNERS.map(create)));
}
