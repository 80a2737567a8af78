import type { ProbeRef } from './probe.ts';

/** What a probe tries to see, to follow "cannot see". */
export function describeProbe(ref: ProbeRef): string {
  switch (ref.kind) {
    case 'api':
      return 'the API';
    case 'distribution':
      return 'which distribution this is';
    case 'apiserver-addresses':
      return 'the list of apiserver addresses';
    case 'nodes':
      return 'the control-plane nodes';
    case 'csrs':
      return 'certificate signing requests';
    case 'canary':
      return 'the canary pod';
    case 'replicas':
      return `replicas of ${ref.component}`;
    case 'pods':
    case 'lease':
    case 'operator':
      return `the ${ref.kind} of ${ref.component}`;
    case 'revision':
      return `the latest revision of ${ref.component}`;
    case 'on-node':
      return `${ref.component} on ${ref.node}`;
    case 'at-address':
      return `${ref.component} at ${ref.address}`;
    case 'in-pod':
      return `${ref.component} in the pod ${ref.namespace}/${ref.pod}`;
    case 'hidden':
      return ref.component;
    case 'metrics':
      return `the metrics of ${describeProbe(ref.replica)}`;
    case 'port':
      return `the port on which ${ref.component} serves the certificates in ${ref.owner}`;
    case 'balancer':
      return `${ref.certificate} behind ${ref.address}`;
    case 'object': {
      const name = ref.namespace ? `${ref.namespace}/${ref.name}` : ref.name;
      return ref.label ?? `${ref.type} ${name}${ref.key ? ` (${ref.key})` : ''}`;
    }
    case 'setting':
    case 'group':
      return ref.name;
    case 'list':
    case 'gap':
      return ref.label;
  }
}
