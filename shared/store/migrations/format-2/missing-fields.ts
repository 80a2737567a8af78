/* Format 2 took over what format 1 had stored, and so may lack each field that it had added. */

interface Owned {
  area?: string;
}

interface Certificate extends Owned {
  name: string;
  leaves?: object[];
}

interface Finding extends Owned {
  certificate?: string;
}

interface State {
  view: { certificates: Certificate[]; findings: Finding[] };
  memory?: {
    probes: Record<string, { kind?: string; fixed?: { kind: string } }>;
    certificates: Record<string, Certificate>;
    findings: Record<string, { finding: Finding }>;
  };
}

/** Format 1 knew the control plane and the endpoints of the configuration, and described no leaf. */
export function fillMissingFields({ view, memory }: State): void {
  const certificates = memory?.certificates ?? {};
  const areaOf = (name?: string): string => (`endpoints/${name}` in certificates ? 'endpoints' : 'control-plane');
  for (const certificate of [...view.certificates, ...Object.values(certificates)]) {
    certificate.area ??= areaOf(certificate.name);
  }
  for (const certificate of view.certificates) certificate.leaves ??= [];
  for (const finding of [...view.findings, ...Object.values(memory?.findings ?? {}).map((open) => open.finding)]) {
    finding.area ??= areaOf(finding.certificate);
  }
  for (const [id, probe] of Object.entries(memory?.probes ?? {})) probe.kind ??= probe.fixed?.kind ?? kindOf(id);
}

function kindOf(probeId: string): string | undefined {
  const [kind] = probeId.split('|');
  if (kind !== 'replica') return kind;
  return /:\d+$/.test(probeId) ? 'at-address' : 'on-node';
}

interface Event extends Owned {
  type: string;
}

interface HeldEvent extends Event {
  certificate: string;
  component: string;
  holder: string;
  stage: string;
  from: { notBefore: number }[];
  to: { notBefore: number }[];
}

interface HistoryRow {
  at: number;
  previousCheckAt?: number;
  events: Event[];
}

const EVENTS_WITH_AREA = ['rotation', 'reflected', 'held', 'finding'];

/** A row of format 1 does not show which certificates are endpoints, so all its events count as the control plane's. */
export function fillMissingEventFields(row: HistoryRow): void {
  const ofFormat1 = row.events.filter(({ type, area }) => EVENTS_WITH_AREA.includes(type) && area === undefined);
  for (const event of ofFormat1) {
    event.area = 'control-plane';
    if (event.type === 'held') row.events.push(...possibleRenewal(event as HeldEvent, row));
  }
}

/** Format 1 had no `renewal` event. It recorded only that a replica held a newer certificate than before. */
function possibleRenewal(held: HeldEvent, { at, previousCheckAt = at }: HistoryRow): Event[] {
  const { certificate, component, area, holder: replica } = held;
  const [[from], [to]] = [held.from, held.to];
  const isOneForOne = held.from.length === 1 && held.to.length === 1;
  if (held.stage !== 'replica' || !isOneForOne || !from || !to || to.notBefore < from.notBefore) return [];
  const when = { earliest: previousCheckAt, latest: at };
  const event = { type: 'possible-renewal', certificate, component, area, replica, from, to, when };
  return [event];
}
