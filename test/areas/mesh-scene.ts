import { afterAll, afterEach, beforeAll } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { newHome } from '../cli/run.ts';
import { type Lab, startLab, until } from '../lab/index.ts';
import { apply, ensureNamespace } from '../lab/objects.ts';
import { type Certificate, HOUR, MINUTE } from '../lab/pki.ts';
import { gate } from '../scenarios/ca-gate.ts';
import { watch } from '../scenarios/watch.ts';
import { sceneIn } from './by-command.ts';

export const PAST_RELOAD = 11 * MINUTE;
export const PAST_ROLLOUT = HOUR;
const settings = { profile: 'none', cover: ['mesh'] };

/** A lab for one file's stories about meshes. `asRole` has what `rbac --cover mesh` prints, and so reads no Secret. */
export function meshScene() {
  const home = newHome();
  const scene = {
    ...sceneIn(() => scene.lab),
    home,
    lab: undefined as Lab,
    asRole: { kubeconfig: '' },
    watching,
    gateOf,
    roleFor,
  };

  function watching(more = {}) {
    return watch(scene.lab, { ...settings, ...more });
  }

  function gateOf(old: Certificate, next: Certificate, { kubeconfig = scene.lab.kubeconfig, ...more } = {}) {
    const files = { oldFile: home.write('old.crt', old.cert), newFile: home.write('new.crt', next.cert) };
    return (step: string, options = {}) => gate(kubeconfig, files, step, { ...settings, ...more }, options);
  }

  /** The kubeconfig of a service account with this name, and with what `rbac` prints now for an area. */
  async function roleFor(area: string, name = area): Promise<string> {
    const { stdout } = await home.run(['rbac', '--cover', area, '--kubeconfig', scene.lab.kubeconfig]);
    await ensureNamespace(scene.lab.api, 'rotawatch');
    const credential = await scene.lab.serviceAccount('rotawatch', name);
    const subjects = [{ kind: 'ServiceAccount', namespace: 'rotawatch', name }];
    for (const object of parseAllDocuments(stdout).map((document) => document.toJS())) {
      const metadata = { ...object.metadata, name: `${name}-${object.metadata.name}` };
      if (object.rules) await apply(scene.lab, { ...object, metadata });
      if (object.roleRef)
        await apply(scene.lab, {
          ...object,
          metadata,
          subjects,
          roleRef: { ...object.roleRef, name: `${name}-${object.roleRef.name}` },
        });
    }
    const kubeconfig = await scene.lab.writeKubeconfig({ credential });
    await until('the role holds', async () => (await watching({ kubeconfig })).result.status !== 'unknown');
    return kubeconfig;
  }

  beforeAll(async () => {
    scene.lab = await startLab({ apiservers: 1, schedulers: 0 });
    scene.asRole.kubeconfig = await roleFor('mesh', 'rotawatch');
  }, 300_000);
  afterEach(scene.clear);
  afterAll(() => Promise.all([scene.lab?.stop(), home.remove()]));
  return scene;
}

/** The cluster records whole seconds, so what happens after this is seen to be later than what happened before. */
export async function nextSecond(): Promise<void> {
  const second = Math.floor(Date.now() / 1000);
  await until('the next second', () => Math.floor(Date.now() / 1000) > second);
}

export const closePorts = (mesh) => Promise.all(mesh.servers().map(({ stop }) => stop()));

/** Each finding as `severity rule namespace`. */
export const told = ({ result }) =>
  result.findings
    .filter(({ state }) => state === 'firing')
    .map(({ severity, rule, namespace }) => `${severity} ${rule} ${namespace}`)
    .sort();

export const ofMesh = ({ certificates }) => certificates.filter(({ area }) => area !== 'control-plane');

export const proofs = ({ result }) => Object.fromEntries(ofMesh(result).map(({ name, proof }) => [name, proof]));
