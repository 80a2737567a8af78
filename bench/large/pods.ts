import { randomUUID } from 'node:crypto';
import type { Json } from '../../test/lab/api.ts';
import type { Named } from '../../test/lab/objects.ts';
import { API_TOKEN, container, fieldsOf, probesOn, several, statusOf, TOLERATIONS } from '../pod-parts.ts';
import { type Filler, filler } from './filler.ts';

interface Port {
  name: 'http' | 'https';
  containerPort: number;
}

function environment({ number, words, hex }: Filler, count: number): Json[] {
  const values = [
    () => String(number(1, 60_000)),
    () => words(2).join('-'),
    () => `http://${words(2).join('-')}.svc.cluster.local:8080/${words(1)}`,
    () => hex(24),
  ];
  return several(count, (index) => ({ name: words(3).join('_').toUpperCase(), value: values[index % 4]?.() }));
}

function specOf(name: string, port: Port, secret: string | undefined, fill: Filler): Json {
  const config = { name: 'config', configMap: { name: `${name}-config`, defaultMode: 420 } };
  const logs = { name: 'logs', emptyDir: {} };
  const volumes = [config, logs, ...(secret ? [{ name: 'tls', secret: { secretName: secret } }] : [])];
  const password = { name: 'DB_PASSWORD', valueFrom: { secretKeyRef: { name: `${name}-db`, key: 'password' } } };
  const containers = [
    container(name, volumes, {
      ports: [{ ...port, protocol: 'TCP' }],
      env: [...environment(fill, fill.number(26, 50)), password],
      ...probesOn(port.containerPort, port.name.toUpperCase()),
    }),
    container('log-shipper', [logs], { env: environment(filler('log-shipper'), 5) }),
  ];
  return { volumes: [...volumes, API_TOKEN], containers, serviceAccountName: name, tolerations: TOLERATIONS };
}

/** Gives a function that makes the running pods of one Deployment. An apiserver lists each in about 15 kB. */
export function deployment({ namespace, name }: Named, port: Port, secret?: string) {
  const fill = filler(name);
  const hash = fill.hex(10);
  const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${name}-${hash}`, uid: randomUUID() };
  const template = {
    generateName: `${owner.name}-`,
    labels: {
      app: name,
      'app.kubernetes.io/part-of': fill.words(2).join('-'),
      'app.kubernetes.io/version': several(3, () => fill.number(0, 30)).join('.'),
      'pod-template-hash': hash,
    },
    annotations: { 'checksum/config': fill.hex(64), 'prometheus.io/scrape': 'true' },
    ownerReferences: [{ ...owner, controller: true, blockOwnerDeletion: true }],
  };
  const spec = specOf(name, port, secret, fill);
  const ofController = fieldsOf({ metadata: template, spec });

  return (nodeName: string, host: string): Json => {
    const status = statusOf(host, spec.containers, []);
    const update = { operation: 'Update', apiVersion: 'v1', time: status.startTime, fieldsType: 'FieldsV1' };
    const ofKubelet = fieldsOf({ status: { ...status, podIPs: [], containerStatuses: [] } });
    const metadata = {
      ...template,
      name: template.generateName + fill.hex(5),
      namespace,
      uid: randomUUID(),
      generation: 1,
      creationTimestamp: status.startTime,
      managedFields: [
        { manager: 'kube-controller-manager', ...update, fieldsV1: ofController },
        { manager: 'kubelet', ...update, fieldsV1: ofKubelet, subresource: 'status' },
      ],
    };
    return { apiVersion: 'v1', kind: 'Pod', metadata, spec: { ...spec, nodeName }, status };
  };
}
