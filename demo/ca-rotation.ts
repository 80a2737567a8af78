import type { Incident } from './incidents.ts';

export const CA_ROTATION: Incident = {
  title: 'a new cluster CA reaches two apiservers in three',
  lab: { layout: 'kubeadm', schedulers: 1, controllerManagers: 1 },
  async play(lab, { say, show, gate }) {
    await show('The cluster is healthy.', 'compliant');
    const ca = await lab.beginCaRotation();
    const late = lab.apiserver(2);
    const step = (name: string): string[] => ['--new', ca.newFile, '--old', ca.oldFile, '--step', name];

    say('Step 1: everything is to trust the new CA too. One apiserver never gets the file.');
    await ca.trust(ca.parties.filter((party) => party !== late));
    await gate('Reissuing now would have it answer 401. The gate stays shut.', step('trust'), 1);
    await show('Nobody notices. Waiting for grace to end...', 'violation');
    say('The repair: it gets the file.');
    await ca.trust(late);
    const proof = [...step('trust'), '--kubeconfig', ca.newKubeconfig];
    await gate('A client certificate of the new CA proves it on each apiserver.', proof, 0);
    await show('The finding resolves.', 'compliant');

    say('Step 2: every leaf is reissued...');
    await ca.reissue();
    await gate('No leaf of the old CA is left in sight.', step('reissue'), 0);
    say('Step 3: the old CA is dropped...');
    await ca.drop();
    await gate('The rotation is complete.', step('drop'), 0);
    await show('No client was refused on the way.', 'compliant');
  },
};
