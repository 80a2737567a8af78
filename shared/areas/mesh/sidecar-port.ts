import { argumentAfter, type Container, isVolumeOfNode, type PodFields } from './pod-fields.ts';

/** Where mutual TLS is off, a handshake reaches the application. MySQL would count that against its host. */
const MYSQL_PORT = 3306;

/** A port on which Istio's sidecar shows a leaf of istiod. */
export function sidecarPort(pod: PodFields, applications: readonly Container[]): number | undefined {
  // The proxy gets its leaf from an agent on the node, such as SPIRE's, which has a CA of its own.
  if (isVolumeOfNode(pod, 'workload-socket')) return undefined;
  const isCaptured = captureTest(pod);
  for (const { ports } of applications) {
    const found = ports?.find(({ name, containerPort, protocol }) => {
      const isMysql = containerPort === MYSQL_PORT || name?.includes('mysql');
      return (protocol ?? 'TCP') === 'TCP' && !isMysql && isCaptured(`${containerPort}`);
    });
    if (found) return found.containerPort;
  }
  return undefined;
}

/** Gives the test of whether a port's connections go to the sidecar. */
function captureTest({ metadata: { annotations }, spec }: PodFields): (port: string) => boolean {
  const isProxyless = annotations?.['inject.istio.io/templates']?.includes('grpc-agent');
  if (isProxyless || annotations?.['sidecar.istio.io/interceptionMode'] === 'NONE') return () => false;
  // Its arguments also have the ports that are set for the whole mesh, which no annotation need show.
  const init = spec.initContainers?.find(({ name }) => name === 'istio-init' || name === 'istio-validation');
  const portsIn = (flag: string, annotation: string | null | undefined): string[] | undefined =>
    ((init && argumentAfter(init, flag)) ?? annotation)?.split(',').map((each) => each.trim());
  const included = portsIn('-b', annotations?.['traffic.sidecar.istio.io/includeInboundPorts']) ?? ['*'];
  const excluded = portsIn('-d', annotations?.['traffic.sidecar.istio.io/excludeInboundPorts']) ?? [];
  return (port) => (included.includes('*') || included.includes(port)) && !excluded.includes(port);
}
