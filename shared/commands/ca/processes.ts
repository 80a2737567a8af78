import { hasOrigin } from '../../model/entry.ts';
import { formatInstant, type Instant, SECOND } from '../../model/time.ts';
import { issuerOf, trustedIn } from './cas.ts';
import type { CaFacts, Evidence, Step } from './steps.ts';

/** The earliest moment at which a node's files can have had a step. */
interface FileChange {
  step: Step;
  at: Instant;
  what: string;
}

/** The published bundle gains a CA as soon as one apiserver has it, and loses one only by hand. */
function bundleChanges({ facts, cas }: CaFacts): FileChange[] {
  const made: FileChange = { step: 'trust', at: cas.next.notBefore, what: 'the new CA was made' };
  const [published] = facts.observation.bundles?.find(({ role }) => role === 'published-by-apiservers')?.copies ?? [];
  const { old, next } = trustedIn(published?.certificates.value ?? [], cas);
  if (!next || published?.writtenAt === undefined) return [made];
  // `writtenAt` is the end of the second that the cluster recorded.
  const at = published.writtenAt - SECOND + 1;
  return old
    ? [{ step: 'trust', at, what: 'the apiservers got the new CA' }, made]
    : [made, { step: 'drop', at, what: `the old CA left ${published.location}` }];
}

/** No handshake shows what a client trusts or presents, so a process that reads its files once is judged by its age. */
export function processEvidence(seen: CaFacts): Evidence[] {
  const { facts, cas } = seen;
  const apiservers = facts.certificates
    .filter(({ observation }) => hasOrigin(observation, 'node-files'))
    .flatMap(({ locations }) => locations)
    .map((location) => ({ ...location, issuer: issuerOf(location.seen?.[0] ?? [], cas) }));
  if (!apiservers.some(({ issuer }) => issuer)) return [];
  const ofBundles = bundleChanges(seen);

  return facts.replicas.flatMap(({ component, observation: { name, node }, startedAt }): Evidence[] => {
    if (!component.readsAtStart || startedAt === undefined) return [];
    const renewals = apiservers
      .filter((each) => each.node === node && each.issuer === 'next')
      .map(({ held: [leaf], changeStamp = 0 }): FileChange => {
        const at = Math.max(leaf?.notBefore ?? 0, changeStamp);
        return { step: 'reissue', at, what: `the certificates of ${node} were reissued` };
      });
    // Start times are cut to the second.
    const missed = [...ofBundles, ...renewals].filter(({ at }) => startedAt + SECOND <= at);
    return missed
      .filter(({ step }, index) => missed.findIndex((other) => other.step === step) === index)
      .map(({ step, what }) => ({
        kind: 'blocker',
        step,
        subject: component.name,
        replica: name,
        reason: 'not-restarted',
        cause: `It reads its kubeconfig only at start, and started at ${formatInstant(startedAt)}, before ${what}.`,
      }));
  });
}
