import { expect } from '@jest/globals';
import { type Lab, MINUTE, until } from '../lab/index.ts';
import { SECOND } from '../lab/pki.ts';
import { gate } from './ca-gate.ts';
import { watch } from './watch.ts';

/** Each gate opens only with the last party, no client is refused, and no notice is sent. */
export async function rotatesClusterCa(lab: Lab, { sameSubject }) {
  const ca = await lab.beginCaRotation({ sameSubject });
  const watcher = await watch(lab, { timeout: 2 * MINUTE });
  const { apiservers } = lab;
  for (const step of ['trust', 'reissue', 'drop']) {
    // The cluster records whole seconds, so it cannot show that a process is older than a change just after its start.
    const began = Date.now();
    await until('every process is older than the step', () => Date.now() > began + 2 * SECOND);
    for (const party of ca.parties) {
      const before = await gate(lab.kubeconfig, ca, step);
      expect([step, party.name ?? party, before.status]).toEqual([step, party.name ?? party, 'blocked']);
      // The kubeconfig comes last, so what is asked here is that the party itself is named.
      const isSeen =
        apiservers.includes(party) || (party.component === 'kube-controller-manager' && step !== 'reissue');
      if (isSeen) expect(before.blocked[step]).toContain(party.name);
      await ca[step](party);
      await watcher.check();
      const client = step === 'trust' ? ca.clients.old : ca.clients.next;
      expect(await Promise.all(apiservers.map((each) => each.accepts(client)))).toEqual(apiservers.map(() => true));
    }
    let after: Awaited<ReturnType<typeof gate>>;
    const isOpen = async () => {
      after = await gate(lab.kubeconfig, ca, step);
      return after.status === 'clear';
    };
    await until(`the gate of ${step} opens`, isOpen, { intervalMs: 500, timeoutMs: MINUTE }).catch(() => {});
    expect(after.steps.find((each) => each.step === step)).toMatchObject({ blockers: [], unsettled: [] });
    expect(after).toMatchObject({
      status: 'clear',
      proven: step === 'trust' ? [] : apiservers.map(({ name }) => name),
    });
  }
  expect(await watcher.check()).toEqual([]);
  expect(watcher.sent).toEqual([]);
  const changes = (await watcher.events('trust')).filter(({ holder }) => holder === apiservers.at(-1).name);
  expect(changes.map(({ added, removed }) => added.length - removed.length).filter(Boolean)).toEqual([1, -1]);
}
