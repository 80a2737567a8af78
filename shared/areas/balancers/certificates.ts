import { type PlannedCertificate, SERVING_DEFAULTS } from '../../discover/workload.ts';
import type { Certificate, KeyFamily } from '../../model/certificate.ts';
import { fromSource, type OtherSource } from '../../model/entry.ts';
import { groupBy } from '../../model/group.ts';
import type { AcmCertificate } from '../../model/load-balancer.ts';
import { type ProbeId, probeId } from '../../model/probe.ts';
import { byText, distinct } from '../../model/text.ts';
import { type Candidates, chooseSource, servedOf } from './acm-source.ts';
import type { AwsReader } from './aws-reader.ts';
import { certificateName, unreadSourceOf } from './facts.ts';
import { whatIsNotAttached } from './faults.ts';
import { IN_AREA, type UsedPort } from './frontend.ts';
import { type Hidden, type ListenerReading, listenerRef } from './listener.ts';
import { portRemedies } from './remedies.ts';
import type { ServedSources } from './served-sources.ts';
import type { ServerName } from './server-names.ts';

/** All that is known of one port before it is dialled. */
export interface PortFacts {
  used: UsedPort;
  reading: ListenerReading;
  hidden?: Hidden;
  aws: AwsReader | undefined;
  served: ServedSources;
  dependsOn: ProbeId[];
}

/** The names of one namespace for which the same certificates are right, from the oldest to the newest. */
type Alike = readonly [ServerName, ...ServerName[]];

const familyOf = ({ chain }: AcmCertificate): KeyFamily => chain[0].keyFamily;

/** `nameFor` gives each certificate a name that no other has. */
export function planCertificates(
  facts: PortFacts,
  serverNames: readonly ServerName[],
  nameFor: (wanted: string) => string,
): PlannedCertificate[] {
  const keyOf = ({ frontend, name = '', covering }: ServerName): string =>
    `${frontend.owner.namespace} ${distinct(covering.map(({ arn }) => arn)).join() || name}`;
  const { port } = facts.used;
  return [...groupBy(serverNames, keyOf).values()].flatMap((alike) => {
    const [{ frontend, label, covering }] = alike;
    const wanted = certificateName(frontend.owner.namespace, label, port);
    if (covering.length === 0) return withoutSource(facts, planned(facts, alike, nameFor(wanted)));
    // RSA is first, so that adding an ECDSA certificate renames nothing.
    const families = [...groupBy(covering, familyOf)].sort(([a], [b]) => byText(b, a));
    return families.map(([family, candidates], index) => {
      const name = nameFor(index === 0 ? wanted : `${wanted} (${family})`);
      return withSource(facts, planned(facts, alike, name), candidates, covering);
    });
  });
}

function planned({ used, reading, dependsOn }: PortFacts, alike: Alike, name: string): PlannedCertificate {
  const { namespace } = alike[0].frontend.owner;
  const names = [...new Set(alike.map((each) => each.name))];
  const ref = {
    kind: 'object',
    type: 'BalancerName',
    namespace,
    name,
    label: `what ${used.component} serves as ${name}`,
  } as const;
  return {
    ...SERVING_DEFAULTS,
    name,
    namespace,
    arrival: 'provider',
    expected: { from: 'peers' },
    // A server that has missed a change lacks the newest hosts.
    serverNames: [...new Set([names[0], ...names.slice(-2)])],
    mustHaveName: alike.some(({ tls }) => tls === 'required'),
    trust: 'public',
    unusualPort: used.port === 443 ? undefined : used.port,
    ownProbe: { ...IN_AREA, ref, namespace },
    dependsOn: distinct([...alike.flatMap(({ frontend }) => frontend.dependsOn), ...dependsOn, probeId(ref)]),
    pendingChange: alike.map(({ frontend }) => whatIsNotAttached(used, reading, frontend)).find(Boolean),
    notNeededAtStart: true,
    remedies: portRemedies(reading),
  };
}

/** While AWS cannot be read, what was known of the source stands. */
function withoutSource({ hidden, served }: PortFacts, certificate: PlannedCertificate): PlannedCertificate {
  if (!hidden) return certificate;
  const { name } = certificate;
  served.keep(name);
  return { ...certificate, expected: fromSource({ location: unreadSourceOf(name), name, chain: hidden }) };
}

function withSource(
  { used, reading, aws, served: sources }: PortFacts,
  certificate: PlannedCertificate,
  candidates: Candidates,
  covering: readonly AcmCertificate[],
): PlannedCertificate {
  const ofOtherFamily = covering.filter((each) => !candidates.includes(each));
  const hasUnread = reading.state === 'read' && reading.unread.length > 0;
  const others: OtherSource[] = [
    ...ofOtherFamily.map(({ chain: [leaf] }) => ({ kind: 'read', leaf }) as const),
    ...certificate.serverNames.flatMap((host) => (hasUnread && host ? ({ kind: 'unread', host } as const) : [])),
  ];
  const hasChoice = candidates.length > 1 || hasUnread;
  const lastServed = hasChoice ? sources.keep(certificate.name) : undefined;
  const choose = (from: Candidates, served: readonly Certificate[]) => {
    const preferred = servedOf(from, served)?.arn;
    if (preferred && hasChoice) sources.record(certificate.name, preferred);
    const probe = probeId(listenerRef(used, 'acm'));
    const chosen = chooseSource(from, preferred ?? lastServed, { probe, others });
    return { ...chosen, remedies: { ...certificate.remedies, ...chosen.remedies } };
  };
  const readAgain = async (known: AcmCertificate): Promise<AcmCertificate> =>
    (await aws?.certificate(known.arn, 'fresh'))?.value ?? known;
  return {
    ...certificate,
    ...choose(candidates, []),
    async sourceFor(served) {
      const areKnown = served.every(({ sha256 }) => covering.some(({ chain }) => chain[0].sha256 === sha256));
      // An unknown leaf may be newer than what the cache holds.
      const [first, ...rest] = areKnown ? candidates : await Promise.all(candidates.map(readAgain));
      return choose([first ?? candidates[0], ...rest], served);
    },
  };
}
