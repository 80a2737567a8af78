import { randomUUID, X509Certificate } from 'node:crypto';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import type { TLSSocket } from 'node:tls';
import type { Json } from '../api.ts';
import { base64 } from '../kubeconfig.ts';
import { annotator, apply, type Cluster, corePath, pathOf } from '../objects.ts';
import { type Certificate, pem, rootOf } from '../pki.ts';
import { type OnStop, unlessClusterStopped, withTeardown } from '../teardown.ts';
import { until } from '../wait.ts';
import { type Service, type ServiceOptions, startService } from './service.ts';

export interface WebhookOptions extends ServiceOptions {
  kind?: 'Validating' | 'Mutating';
  by?: 'service' | 'url';
  failurePolicy?: 'Fail' | 'Ignore';
  /** `NAME.lab.test` by default. */
  webhookName?: string;
}

function reply(response: ServerResponse, status: number, body: Json): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

/** Answers a review of admission or of conversion. */
async function answer(request: IncomingMessage, response: ServerResponse, allowed: boolean): Promise<void> {
  const review: Json = await json(request).catch(() => undefined);
  if (!review?.request) return reply(response, 400, {});
  const { apiVersion, kind } = review;
  const { uid, objects, desiredAPIVersion } = review.request;
  const convertedObjects = objects?.map((object: Json) => ({ ...object, apiVersion: desiredAPIVersion }));
  const result = convertedObjects ? { convertedObjects, result: { status: 'Success' } } : { allowed };
  reply(response, 200, { apiVersion, kind, response: { uid, ...result } });
}

/** Applies an object with a `caBundle`, which at first holds the root of the Service's certificate. */
async function register(cluster: Cluster, service: Service, objectWith: (caBundle: string) => Json, onStop: OnStop) {
  const setCaBundle = (...cas: Certificate[]) => apply(cluster, objectWith(base64(pem(...cas))));
  const path = pathOf(await setCaBundle(rootOf(service.ca)));
  onStop(() => cluster.api('DELETE', path).catch(unlessClusterStopped));
  return {
    path,
    setCaBundle,
    annotate: annotator(cluster, path),
    /** Makes the apiserver shake hands again. */
    dropConnections(): void {
      for (const server of service.servers) server.dropConnections();
    },
  };
}

/** An admission webhook that the real apiserver calls, for nothing but the ConfigMaps of `call`. */
export function startWebhook(
  cluster: Cluster,
  { kind = 'Validating', by = 'service', failurePolicy, webhookName, ...options }: WebhookOptions = {},
) {
  return withTeardown(async (onStop) => {
    let allows = true;
    const service = await startService(cluster, {
      name: 'policy',
      namespace: 'policy-system',
      pods: 2,
      service: { spec: { type: 'ClusterIP' } },
      ...options,
      balanced: true,
      serving: { handler: (request, response) => answer(request, response, allows), ...options.serving },
    });
    onStop(service.stop);
    const { name, namespace, host, port } = service;
    if (by === 'url') {
      service.subject.names = [...service.subject.names, host];
      await service.rotate();
    }
    const labels = { 'lab.test/webhook': name };
    const target = by === 'url' ? { url: `https://${host}:${port}/` } : { service: { namespace, name, port } };
    const objectWith = (caBundle: string) => ({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: `${kind}WebhookConfiguration`,
      metadata: { name },
      webhooks: [
        {
          name: webhookName ?? `${name}.lab.test`,
          failurePolicy,
          clientConfig: { ...target, caBundle },
          admissionReviewVersions: ['v1'],
          sideEffects: 'None',
          objectSelector: { matchLabels: labels },
          rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }],
        },
      ],
    });
    const registered = await register(cluster, service, objectWith, onStop);

    /** Makes the apiserver call the webhook, and throws the apiserver's error if it cannot. */
    async function call(): Promise<void> {
      await cluster.api('POST', `${corePath('configmaps', { namespace })}?dryRun=All`, { metadata: { name, labels } });
    }
    const wasCalled = async () => {
      // A webhook that starts with a bad certificate is also known to the apiserver.
      await call().catch(() => undefined);
      return service.servers.some(({ connections }) => connections > 0);
    };
    await until(`the apiserver calls ${name}`, wasCalled, { intervalMs: 100 });
    function deny(): void {
      allows = false;
    }
    return { ...service, ...registered, call, deny };
  });
}

/** Answers discovery, and like a real aggregated API only to a good front-proxy client certificate. */
function discovery(groupVersion: string, frontProxyCa: Certificate): RequestListener {
  return (request, response) => {
    const client = (request.socket as TLSSocket).getPeerX509Certificate();
    const signed = client?.verify(new X509Certificate(frontProxyCa.cert).publicKey);
    if (!client || !signed || new Date(client.validTo) < new Date()) return reply(response, 401, {});
    if (!request.url?.startsWith(`/apis/${groupVersion}`)) return reply(response, 404, {});
    reply(response, 200, { apiVersion: 'v1', kind: 'APIResourceList', groupVersion, resources: [] });
  };
}

/** An APIService, `v1.NAME.lab.test`, to which the real apiserver passes requests. */
export function startAggregatedApi(
  cluster: Cluster & { frontProxyCa: Certificate },
  {
    name = 'usage',
    insecureSkipTLSVerify = false,
    ...options
  }: ServiceOptions & { insecureSkipTLSVerify?: boolean } = {},
) {
  return withTeardown(async (onStop) => {
    const { api, frontProxyCa } = cluster;
    const group = `${name}.lab.test`;
    const service = await startService(cluster, {
      name,
      namespace: 'usage-system',
      pods: 2,
      // The apiserver wants EndpointSlices for a ClusterIP Service, and refuses loopback addresses in them.
      service: { spec: { type: 'NodePort' } },
      ...options,
      balanced: true,
      serving: { handler: discovery(`${group}/v1`, frontProxyCa), clientCas: [frontProxyCa], ...options.serving },
    });
    onStop(service.stop);
    const objectWith = (caBundle: string) => ({
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: `v1.${group}` },
      spec: {
        group,
        version: 'v1',
        groupPriorityMinimum: 100,
        versionPriority: 100,
        service: { namespace: service.namespace, name, port: service.port },
        ...(insecureSkipTLSVerify ? { insecureSkipTLSVerify } : { caBundle }),
      },
    });
    const registered = await register(cluster, service, objectWith, onStop);

    /** Resolves to the Available condition once the apiserver has come to that answer. */
    function untilAvailable(available = true): Promise<Json> {
      let polls = 0;
      const answered = async () => {
        // Only now and then: on a busy machine a handshake takes longer than a poll, and none would ever finish.
        if (polls++ % 20 === 0) registered.dropConnections();
        // Any change makes the apiserver look again, which it otherwise does every 30 s.
        await registered.annotate({ 'lab.test/changed': randomUUID() });
        const [condition] = (await api('GET', registered.path)).status.conditions;
        const matches = available ? condition.status === 'True' : /bad status/.test(condition.message);
        return matches && condition;
      };
      return until(`${group} is ${available ? 'available' : 'refusing the apiserver'}`, answered, { intervalMs: 500 });
    }
    await untilAvailable();
    return { ...service, ...registered, untilAvailable, call: () => api('GET', `/apis/${group}/v1`) };
  });
}
