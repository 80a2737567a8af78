import { afterAll, beforeAll, expect, test } from '@jest/globals';
import pLimit from 'p-limit';
import { type Lab, startLab } from '../lab/index.ts';
import { ensureNamespace } from '../lab/objects.ts';
import { MINUTE } from '../lab/pki.ts';
import { startTraefik } from '../lab/workloads/index.ts';
import { watch } from '../scenarios/watch.ts';
import { ingressOf } from './ingress-layouts.ts';

let lab: Lab;
let traefik: Awaited<ReturnType<typeof startTraefik>>;
let hosts = [];

beforeAll(async () => {
  lab = await startLab({ apiservers: 1, schedulers: 0 });
  traefik = await startTraefik(lab);
  hosts = [await traefik.ingress(), await traefik.gateway()];
}, 5 * MINUTE);
afterAll(async () => {
  await traefik?.stop();
  await lab?.stop();
});

test(
  'twenty rotations in a row, by Ingress and by Gateway, send nothing',
  async () => {
    const watcher = await watch(lab, { cover: ['ingress'] });
    for (let round = 0; round < 20; round++) {
      // One check runs while the rotation is under way, and one when its grace is over.
      await Promise.all([...hosts.map((host) => host.rotate()), watcher.check()]);
      expect(await watcher.check(11 * MINUTE)).toEqual([]);
      for (const host of hosts) {
        const { served } = watcher.result.certificates.find(({ name }) => name === host.secret);
        expect(served.map(({ serial }) => serial.toLowerCase())).toEqual([
          host.current().serial,
          host.current().serial,
        ]);
      }
    }
    expect(watcher.sent).toEqual([]);
  },
  10 * MINUTE,
);

test(
  'a namespace with 10,000 Ingresses is unknown by itself, and is read after the control plane',
  async () => {
    const watcher = await watch(lab, { cover: ['ingress'] });
    const before = watcher.result;
    // Traefik would only use up the machine in reading them.
    for (const pod of traefik.pods) traefik.stall(pod);
    await ensureNamespace(lab.api, 'crowd');
    const inTurn = pLimit(8);
    const create = (n: number) => {
      const ingress = ingressOf('crowd', `h${n}`, 'traefik', [{ hosts: [`h${n}.example.test`], secretName: `h${n}` }]);
      return lab.api('POST', '/apis/networking.k8s.io/v1/namespaces/crowd/ingresses', ingress);
    };
    await Promise.all(Array.from({ length: 10_000 }, (_, n) => inTurn(create, n)));

    const steps: string[] = [];
    await watcher.check(0, { trace: (step) => steps.push(step) });
    const { certificates, replicas, unknown, notCovered } = watcher.result;
    const timeless = (all) => JSON.stringify(all, (key, value) => (key === 'lastSeenAt' ? undefined : value));
    expect({ certificates: timeless(certificates), replicas, notCovered }).toEqual({
      certificates: timeless(before.certificates),
      replicas: before.replicas,
      notCovered: before.notCovered,
    });
    expect(unknown).toMatchObject([{ namespace: 'crowd', cause: expect.stringContaining('limit') }]);
    const lastOfControlPlane = steps.findLastIndex(
      (step) => step.includes(`:${lab.apiserver(0).port}`) || step.includes('/openshift-kube-'),
    );
    expect(lastOfControlPlane).toBeGreaterThan(0);
    expect(lastOfControlPlane).toBeLessThan(steps.findIndex((step) => step.includes('/ingresses')));
  },
  20 * MINUTE,
);
