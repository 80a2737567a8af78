import { isIP } from 'node:net';
import type { PodContainer } from '../../kube/resources/pods.ts';
import { isLoopback } from '../../net/address.ts';

/** A member has one port and one certificate for its clients, and one of each for the other members. */
export const ETCD_USES = ['serving', 'peer'] as const;
export type EtcdUse = (typeof ETCD_USES)[number];

/** Where a member speaks TLS. */
export interface Listener {
  port: number;
  /** Absent if it listens only on loopback, or its pod has no address yet. */
  host?: string;
  /** A port-forward dials the pod's own loopback address, and reaches nothing else. */
  onLoopback: boolean;
}

const USUAL_PORTS = { serving: 2379, peer: 2380 };
/** etcd's own flag, then that of kOps's etcd-manager. */
const FLAGS = { serving: ['listen-client-urls', 'client-urls'], peer: ['listen-peer-urls', 'peer-urls'] };
const EVERY_ADDRESS = ['0.0.0.0', '::'];

/** Nothing if the container does not say that this port is TLS. */
export function listenerOf(container: PodContainer, use: EtcdUse, podIp: string | undefined): Listener | undefined {
  const urls = FLAGS[use].map((flag) => settingOf(container, flag)).find((value) => value !== undefined);
  if (urls === undefined) {
    // RKE2 keeps the flags in a file, and always has TLS on the usual ports.
    const hasFile = settingOf(container, 'config-file')?.includes('/rke2/');
    return hasFile ? { port: USUAL_PORTS[use], host: podIp, onLoopback: true } : undefined;
  }
  const secure = [...urls.matchAll(/https:\/\/\[?([^,\]]+?)\]?:(\d{1,5})(?=$|[,/])/g)].map(([, host = '', port]) => {
    // A host that is no address is a shell's variable or etcd-manager's placeholder for the node's own.
    const everywhere = EVERY_ADDRESS.includes(host) || (!isIP(host) && host !== 'localhost');
    const local = !everywhere && (host === 'localhost' || isLoopback(host));
    return { port: Number(port), host: everywhere ? podIp : host, onLoopback: everywhere || local, local };
  });
  const chosen = secure.find(({ host }) => host === podIp) ?? secure.find(({ local }) => !local);
  const port = (chosen ?? secure[0])?.port;
  if (port === undefined) return undefined;
  return { port, host: chosen?.host, onLoopback: secure.some((each) => each.port === port && each.onLoopback) };
}

/** From the arguments, which may be one shell script, or else from the environment. */
function settingOf({ command = [], args = [], env }: PodContainer, flag: string): string | undefined {
  const given = new RegExp(`\\s--${flag}[=\\s]+["']?([^\\s"']+)`).exec(['', ...command, ...args].join(' '));
  const variable = `ETCD_${flag.toUpperCase().replaceAll('-', '_')}`;
  return given?.[1] ?? env?.find(({ name }) => name === variable)?.value;
}
