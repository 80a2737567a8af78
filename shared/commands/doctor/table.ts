import { isNamespaceTier } from '../../kube/permission.ts';
import { groupBy } from '../../model/group.ts';
import { counted, listed } from '../../model/text.ts';
import { blocks, page, paint, painted, type Screen, type Tone } from '../../report/terminal/screen.ts';
import { instructions, paragraph } from '../../report/terminal/width.ts';
import type { Diagnosis, Obstacle } from './diagnosis.ts';
import type { Prescribed } from './prescription.ts';
import { AS_ADMINISTRATOR, acceptedLines, areasOffLines, unseenLines } from './unseen-lines.ts';

const TONES: Record<Diagnosis['status'], Tone> = { ready: 'good', incomplete: 'bad', unreachable: 'unsure' };
const WORST_LAST = ['ready', 'unreachable', 'incomplete'];

function facts(diagnosis: Prescribed, { width }: Screen): string[] {
  const { profile, detected, version, server, credentialExpiresAt, replicas, options, warnings } = diagnosis;
  const by = (route: string | undefined): number =>
    replicas.filter((each) => each.route === route && (route || !each.metrics)).length;
  const reached = [
    by('direct') && `${by('direct')} reached directly`,
    by('port-forward') && `${by('port-forward')} reached by port-forward`,
    by(undefined) && `${by(undefined)} not reached`,
    replicas.length && `metrics read from ${replicas.filter(({ metrics }) => metrics).length}`,
  ].filter(Boolean);
  const granted = options.filter(({ state }) => state === 'granted').map(({ tier }) => tier);
  const lacking = diagnosis.missing.length ? `${diagnosis.missing.length} missing` : 'none missing';
  const rows = {
    'Seen from': diagnosis.function,
    Server: server && `${server}${version ? ` (${version})` : ''}`,
    Profile: profile && `${profile}, ${detected ? 'detected' : 'as configured'}`,
    Credential: credentialExpiresAt && `expires at ${credentialExpiresAt}`,
    Permissions:
      diagnosis.allowed + diagnosis.missing.length > 0 &&
      `${diagnosis.allowed} granted, ${lacking}${granted.length ? `; with ${listed(granted)}` : ''}`,
    Replicas: reached.join(', '),
  };
  return [
    ...Object.entries(rows).flatMap(([label, text]) => (text ? paragraph(`  ${label.padEnd(13)}`, text, width) : [])),
    ...warnings.flatMap((warning) => paragraph(`  ${'Warning'.padEnd(13)}`, warning, width)),
  ];
}

const rulesLost = (rules: readonly string[]): string =>
  rules.length ? `Without this, ${listed([...new Set(rules)])} cannot be checked.` : '';

function missingLines({ missing, grant }: Prescribed, screen: Screen): string[] {
  if (!missing.length) return [];
  return [
    paint(screen, 'bad', '  Missing permissions'),
    ...[...groupBy(missing, ({ purpose }) => purpose)].flatMap(([purpose, group]) => [
      ...group.flatMap(({ permission }) => paragraph('    - ', permission, screen.width)),
      ...paragraph(
        '      ',
        `Needed to ${purpose}. ${rulesLost(group.flatMap(({ rules }) => rules))}`.trim(),
        screen.width,
      ),
    ]),
    ...instructions('    Fix: ', [`With ${AS_ADMINISTRATOR}:`, grant], screen.width),
  ];
}

function obstacleLines(title: string, tone: Tone, obstacles: Obstacle[], screen: Screen): string[] {
  if (!obstacles.length) return [];
  const lines = [paint(screen, tone, `  ${title}`)];
  for (const [cure, cured] of groupBy(obstacles, (each) => each.cure)) {
    for (const [cause, group] of groupBy(cured, (each) => each.cause))
      lines.push(...paragraph('    - ', `${listed(group.map(({ subject }) => subject))}: ${cause}`, screen.width));
    const lost = rulesLost(cured.flatMap(({ rules }) => rules));
    if (lost) lines.push(...paragraph('      ', lost, screen.width));
    if (cure) lines.push(...instructions('      Fix: ', typeof cure === 'string' ? [cure] : cure, screen.width));
  }
  return lines;
}

function optionLines({ options, missing }: Prescribed, screen: Screen): string[] {
  const lines = options.flatMap(({ tier, state, purpose, rules, namespaces }) => {
    if (state === 'granted' || missing.some((each) => each.tier === tier)) return [];
    const how = {
      skipped: 'the configuration skips it',
      'granted, but off': 'granted; canary: true in the configuration turns it on',
      'partly granted': namespaces && `granted only in ${listed(namespaces)}`,
    }[state as string];
    const flag =
      tier === 'secrets'
        ? 'without --no-secrets or --add'
        : `--add --${tier}${isNamespaceTier(tier) ? ' NAMESPACE' : ''}`;
    const text = `${tier}: ${how ?? `not granted (rotawatch rbac ${flag})`}. It would ${purpose}, for ${listed(rules)}.`;
    return paragraph('    - ', text, screen.width);
  });
  return lines.length ? [paint(screen, 'faint', '  Optional, and not in use'), ...lines] : [];
}

function clusterLines(diagnosis: Prescribed, screen: Screen, brief: boolean): string[] {
  const { name, status, profile, obstacles, limits, warnings, accepted, areasOff } = diagnosis;
  const short = brief && status === 'ready' && !warnings.length;
  const notes = [
    `profile ${profile}`,
    ...(accepted.length > 0 ? [`${counted(accepted.length, 'gap')} accepted`] : []),
    ...(areasOff.length > 0 ? [`${counted(areasOff.length, 'area')} off`] : []),
  ];
  const title = `${name}: ${status.toUpperCase()}${short ? ` (${notes.join(', ')})` : ''}`;
  const heading = painted(screen, TONES[status], '', title);
  if (short) return heading;
  return blocks(
    [...heading, ...facts(diagnosis, screen)],
    missingLines(diagnosis, screen),
    obstacleLines('Missing routes, and other failures', 'bad', obstacles, screen),
    optionLines(diagnosis, screen),
    obstacleLines('Not covered', 'faint', limits, screen),
    acceptedLines(diagnosis, screen),
    areasOffLines(diagnosis, screen),
    unseenLines(diagnosis, screen),
  );
}

/** Of a fleet, a line for each cluster that is ready, and the others last, so that they stay in sight. */
export function renderDiagnoses(diagnoses: readonly Prescribed[], screen: Screen, verbose = false): string {
  const fleet = diagnoses.length > 1;
  const groups = groupBy(diagnoses, ({ status }) => status as string);
  const all = WORST_LAST.flatMap((status) => groups.get(status) ?? []).map((each) =>
    clusterLines(each, screen, fleet && !verbose),
  );
  const tally = [...groups].map(([status, group]) => `${group.length} ${status}`).join(', ');
  return page(
    all.filter((lines) => lines.length === 1).flat(),
    ...all.filter((lines) => lines.length > 1),
    fleet ? [paint(screen, 'strong', `${counted(diagnoses.length, 'cluster')}: ${tally}.`)] : [],
  );
}
