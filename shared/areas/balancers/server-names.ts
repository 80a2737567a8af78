import { covers } from '../../model/certificate.ts';
import type { AcmCertificate } from '../../model/load-balancer.ts';
import { type Frontend, type Host, labelOf } from './frontend.ts';
import type { ReadListener } from './listener.ts';

/** One name under which a frontend's clients get a certificate. */
export interface ServerName {
  frontend: Frontend;
  /** For people: a host, or the object that has none. */
  label: string;
  /** Absent for the default certificate, which is asked for with no name. */
  name?: string;
  tls: Host['tls'];
  /** The attached certificates that are right for it. */
  covering: AcmCertificate[];
}

/** Without a listener, nothing is known of what covers them. */
export function serverNamesOf(frontend: Frontend, read: ReadListener | undefined): ServerName[] {
  const { type, owner, hosts, named } = frontend;
  const attached = read?.certificates ?? [];
  const asking = (label: string, tls: Host['tls'] = 'required'): ServerName => {
    // Other namespaces cannot read the uid, so they cannot take this name.
    const name = label.replace('*', `rotawatch-${owner.uid?.slice(0, 8) ?? 0}`);
    return { frontend, label, name, tls, covering: attached.filter(({ chain }) => covers(chain[0], name)) };
  };
  const firstNames = (certificates: readonly AcmCertificate[], ending = ''): ServerName[] =>
    certificates
      .flatMap(({ chain }) => chain[0].dnsNames.find((name) => name.endsWith(ending)) ?? [])
      .map((name) => asking(name));

  const ofHost = ({ name, tls }: Host): ServerName[] => {
    const own = asking(name, tls);
    if (!name.startsWith('*')) return [own];
    // A rule for a wildcard may be meant for just the names below it that have certificates.
    const below = own.covering.length === 0 ? firstNames(attached, name.slice(1)) : [];
    if (below.length > 0) return below;
    const isShownUncovered = read?.unread.length === 0 && own.covering.length === 0;
    return [isShownUncovered ? own : { ...own, tls: 'optional' }];
  };

  if (hosts.length > 0) {
    const ofHosts = hosts.flatMap(ofHost);
    const inUse = new Set(ofHosts.flatMap(({ covering }) => covering));
    // A CDN can ask for an origin's name, and then send a host that no certificate covers.
    const hasOtherNames = frontend.takesEveryName || ofHosts.some(({ covering }) => covering.length === 0);
    const forOtherNames = hasOtherNames ? attached.filter((each) => named.includes(each.arn) && !inUse.has(each)) : [];
    return [...ofHosts, ...firstNames(forOtherNames)];
  }

  const isDefault = ({ arn }: AcmCertificate): boolean => arn === read?.listener.certificates[0];
  // The Ingresses of a group share their listener, so its further certificates may be those of the others.
  const further = attached.filter((each) => !isDefault(each) && (type !== 'Ingress' || named.includes(each.arn)));
  const label = labelOf(frontend);
  return [{ frontend, label, tls: 'optional', covering: attached.filter(isDefault) }, ...firstNames(further)];
}
