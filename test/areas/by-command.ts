import { newHome } from '../cli/run.ts';
import { ignoring } from '../lab/api.ts';
import type { Lab } from '../lab/index.ts';
import { pathOf } from '../lab/objects.ts';
import { DAY, fromNow } from '../lab/pki.ts';
import { reservePort } from '../lab/ports.ts';
import { apply, manageCertificate, startService } from '../lab/workloads/index.ts';
import { startReceiver } from '../shared/notify/receiver.ts';
import { ingressOf, LAYOUTS } from './ingress-layouts.ts';

/** What a test sets up in a lab, and the command line that checks it. `clear` removes all of it again. */
export function sceneIn(labOf: () => Lab) {
  const ending: (() => unknown)[] = [];

  async function started<T extends { stop(): unknown }>(starting: Promise<T>): Promise<T> {
    const running = await starting;
    ending.push(running.stop);
    return running;
  }

  async function create(object) {
    await apply(labOf(), object);
    ending.push(() => labOf().api('DELETE', pathOf(object)).catch(ignoring(404)));
    return pathOf(object);
  }

  /** Two pods of ingress-nginx that serve the Secret `tls` for `host`. Its class has the name of the namespace. */
  async function controller(namespace: string, host: string, { args = [], ...options } = {}) {
    const layout = LAYOUTS['ingress-nginx'];
    const [tls, plain] = [await reservePort(), await reservePort()];
    ending.push(tls.close, plain.close);
    const pod = layout.pod(tls.port, plain.port, namespace);
    pod.containers[0].args.push(...args);
    const proxy = await started(
      startService(labOf(), {
        name: layout.service,
        namespace,
        secret: 'tls',
        pods: 2,
        certificate: { names: [host], notBefore: fromNow(-DAY) },
        containerPort: tls.port,
        otherPorts: { [plain.port]: { plain: true } },
        template: { metadata: { labels: { app: layout.service } }, spec: pod },
        service: {
          spec: {
            ports: [
              ...layout.servicePorts(tls.port, plain.port),
              { name: 'metrics', port: 10254, targetPort: plain.port },
            ],
          },
        },
        ...options,
      }),
    );
    const spec = { controller: layout.controller.replace('CLASS', namespace) };
    await create({ apiVersion: 'networking.k8s.io/v1', kind: 'IngressClass', metadata: { name: namespace }, spec });
    const ingress = (tenant = namespace, { name = 'site', hosts = [host], secretName = 'tls', ...more } = {}) =>
      create(ingressOf(tenant, name, namespace, [{ hosts, secretName }], more));
    return { ...proxy, ingress };
  }

  async function managed(service) {
    const certificate = await manageCertificate(labOf(), service);
    for (const kind of ['certificates', 'certificaterequests'])
      ending.push(() => labOf().api('DELETE', `/apis/cert-manager.io/v1/namespaces/${service.namespace}/${kind}`));
    return certificate;
  }

  /** With no grace, a state of its own, and a receiver for all notices. `settings` can be changed between checks. */
  async function rotawatch(settings, kubeconfig = labOf().kubeconfig) {
    const [home, receiver] = [newHome(), await startReceiver()];
    ending.push(home.remove, receiver.close);
    async function check() {
      const notify = { webhooks: [{ format: 'json', url: receiver.url }] };
      const clusters = [{ name: 'lab', kubeconfig, profile: 'none', ...settings }];
      home.write('rotawatch.yaml', JSON.stringify({ grace: '0s', notify, clusters }));
      const { stdout, stderr } = await home.run(['check', '--format', 'json']);
      if (!stdout) throw new Error(stderr);
      const [result] = JSON.parse(stdout).clusters;
      const told = receiver.taken.splice(0).flatMap(({ body }) => JSON.parse(body).notices);
      const ownerOf = ({ namespace, area }) => namespace ?? area;
      return {
        ...result,
        told,
        /** Each finding that fires, as `namespace rule`. */
        firing: result.findings
          .filter(({ state }) => state === 'firing')
          .map((finding) => `${ownerOf(finding)} ${finding.rule}`)
          .sort(),
        /** By namespace, how the receiver was told that a finding ended. */
        endings: Object.fromEntries(
          told
            .filter(({ kind }) => kind === 'resolved')
            .map(({ finding, unrepaired, note }) => [ownerOf(finding), unrepaired ? note : 'repaired']),
        ),
      };
    }
    return { settings, check };
  }

  async function clear(): Promise<void> {
    for (const end of ending.splice(0).toReversed()) await end();
  }

  return { started, create, controller, managed, rotawatch, clear, atEnd: (end: () => unknown) => ending.push(end) };
}
