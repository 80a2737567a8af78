import { DAY, fromNow, issue, MINUTE } from '../lab/pki.ts';
import { podTemplate } from '../lab/workloads/pod.ts';
import { ca, leaf, madeUp } from '../shared/probe/made-up.ts';

export const daysAgo = (days: number) => fromNow(-days * DAY);

export const certificateFor = (host: string, age = 5, issuer = ca) =>
  issue(issuer, { names: [host], notBefore: daysAgo(age), notAfter: fromNow(60 * DAY) });

/** A pod that listens on 127.0.0.1, and gives each name in `serves` its certificate. */
export async function podServing(namespace: string, name: string, app: string, serves = {}, image = 'gate') {
  const { port } = await madeUp('v1.31.4', undefined, (host) => serves[host] ?? leaf);
  const { metadata, spec } = podTemplate(app, { https: port }, `${app}-tls`, 'volume');
  spec.containers[0].image = image;
  return {
    serves,
    toJSON: () => ({
      metadata: { ...metadata, namespace, name },
      spec,
      status: {
        podIP: '127.0.0.1',
        conditions: [{ type: 'Ready', status: 'True' }],
        containerStatuses: [{ name: app, state: { running: { startedAt: daysAgo(1) } } }],
      },
    }),
  };
}

/** A webhook's configuration, whose `caBundle` was written long ago. */
export function webhookCalling(target: object, issuer = ca) {
  const fieldsV1 = { 'f:webhooks': { 'k:{"name":"check.test"}': { 'f:clientConfig': { 'f:caBundle': {} } } } };
  return {
    metadata: { name: 'check', managedFields: [{ operation: 'Update', time: daysAgo(9), fieldsV1 }] },
    webhooks: [{ name: 'check.test', rules: [{}], clientConfig: { ...target, caBundle: btoa(issuer.cert) } }],
  };
}

export const serviceOf = (namespace: string, name: string, { age = 9, labels = {}, clusterIP = undefined } = {}) => ({
  metadata: { namespace, name, labels, creationTimestamp: daysAgo(age) },
  spec: { clusterIP, selector: { app: name }, ports: [{ name: 'https', port: 443, targetPort: 'https' }] },
});

/** A small API whose lists, by their plural, whose Secrets and whose other replies a test can change. */
export async function clusterOf(cover: string[] | 'auto', lists, secrets = {}) {
  const replies = {};
  const api = await madeUp('v1.31.4', () => {
    const kinds = ['ingresses', 'ingressclasses', 'gateways', 'gatewayclasses', 'apiservices', 'services', 'nodes'];
    const others = ['validatingwebhookconfigurations', 'mutatingwebhookconfigurations', 'customresourcedefinitions'];
    const ofServices = (lists.services ?? []).flatMap((service) => {
      const { namespace, name } = service.metadata;
      const items = (lists.pods ?? [])
        .map((pod) => pod.toJSON())
        .filter(({ metadata }) => metadata.namespace === namespace && metadata.labels.app === name);
      return [
        [`/${namespace}/services/${name}`, service],
        [`/${namespace}/pods?labelSelector=app=${name}`, { items }],
      ];
    });
    return Object.fromEntries([
      ['reviews', { status: { allowed: true } }],
      ...[...kinds, ...others].map((kind) => [`/${kind}`, { items: lists[kind] ?? [] }]),
      ...ofServices,
      ...Object.entries(secrets).map(([namespace, { cert, key }]) => [
        `/${namespace}/secrets/tls`,
        { data: { 'tls.crt': btoa(cert), 'tls.key': btoa(key) } },
      ]),
      ...Object.entries(replies),
    ]);
  });
  Object.assign(api.spec, { profile: 'none', cover, skip: ['port-forward', 'trust-bundles'] });
  const cluster = {
    ...api,
    lists,
    secrets,
    replies,
    result: undefined,
    /** Checks until any grace has passed, and gives the notices as `KIND RULE NAMESPACE`. */
    async told(checks = 4): Promise<string[]> {
      const notices = [];
      for (let count = 0; count < checks; count++) {
        cluster.result = await api.check(6 * MINUTE);
        notices.push(...api.notices.splice(0));
      }
      return notices.map(({ kind, unrepaired, finding: { rule, namespace = '' } }) =>
        `${unrepaired ? 'closed' : kind} ${rule} ${namespace}`.trim(),
      );
    },
  };
  return cluster;
}
