import type { ConnectedContext } from '../../discover/context.ts';
import { sha256Of } from '../../input/x509.ts';
import { distinct } from '../../model/text.ts';
import type { ServerName } from './server-names.ts';

export interface HostsWithTls {
  /** A host that may do without a certificate needs one from the first time that it has one. */
  withHistory(serverName: ServerName): ServerName;
  remember(): void;
}

export function hostsWithTls({ memory, probes }: ConnectedContext): HostsWithTls {
  const before = new Set(memory.hostsWithTls);
  const found: string[] = [];
  return {
    withHistory(serverName) {
      const { frontend, name, tls, covering } = serverName;
      if (tls === 'required' || name === undefined || frontend.listener === 'possible') return serverName;
      const key = sha256Of(`${frontend.owner.namespace} ${frontend.address} ${name}`).slice(0, 10);
      if (covering.length === 0 && !before.has(key)) return serverName;
      found.push(key);
      return { ...serverName, tls: 'required' };
    },
    remember() {
      const someAreHidden = probes.some(
        ({ ref, area, failure, grantedBy }) => area === 'balancers' && ref.kind === 'list' && failure && !grantedBy,
      );
      const all = distinct(someAreHidden ? [...before, ...found] : found);
      memory.hostsWithTls = all.length > 0 ? all : undefined;
    },
  };
}

/** Of a name that `withHistory` has given. It would get the default certificate, which is not its own. */
export function hasHadNoCertificate({ name, tls, covering }: ServerName): boolean {
  return name !== undefined && tls === 'optional' && covering.length === 0;
}
