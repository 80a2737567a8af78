import { fromNow, type Lab, REASONS, SECOND } from '../test/lab/index.ts';
import type { LabOptions } from '../test/lab/options.ts';
import { startTraefik } from '../test/lab/workloads/index.ts';
import { CA_ROTATION } from './ca-rotation.ts';
import type { Stage } from './stage.ts';

export interface Incident {
  title: string;
  /** By default it is laid out as OpenShift. */
  lab?: LabOptions;
  /** The areas to check besides the control plane. */
  cover?: string[];
  play(lab: Lab, stage: Stage): Promise<void>;
}

export const INCIDENTS: Record<string, Incident> = {
  A: {
    title: "a scheduler's metrics endpoint keeps its old certificate",
    async play(lab, { say, show }) {
      await show('The cluster is healthy.', 'compliant');
      say('The service CA reissues serving-cert. The rollout reaches one scheduler and stalls.');
      await lab.rotate('scheduler-serving');
      const rollout = await lab.beginRollout('kube-scheduler', REASONS.servingCert);
      await rollout.step();
      await show('Inside the grace window the finding is pending, and nobody is told.', 'pending');
      await show('Waiting for grace to end...', 'violation');
      say('The repair: the rollout finishes.');
      await rollout.finish();
      await show('Both schedulers serve the new certificate.', 'compliant');
    },
  },
  B: {
    title: 'the scheduler is restarted each time its client certificate rotates',
    async play(lab, { say, show }) {
      await show('The cluster is healthy.', 'compliant');
      say(
        'The client certificate rotates. Instead of a reload, a new revision replaces every pod, so RESTARTS stays 0.',
      );
      await lab.rotate('scheduler-client');
      await lab.rollOut('kube-scheduler', REASONS.schedulerClient);
      await show("The revision's reason gives it away.", 'violation');
      say('The repair: with a fixed operator, the next rotation restarts nothing.');
      await lab.rotate('scheduler-client');
      await show('Waiting to see that no rollout follows...', 'compliant');
    },
  },
  C: {
    title: 'a new API certificate reaches one apiserver in three',
    async play(lab, { say, show }) {
      await show('The cluster is healthy.', 'compliant');
      say('An administrator replaces openshift-config/api-cert. Two apiservers never get the file.');
      lab.hold(lab.apiserver(1), lab.apiserver(2));
      await lab.rotate('named');
      await show('Inside the grace window the finding is pending, and nobody is told.', 'pending');
      await show('Waiting for grace to end...', 'violation');
      say('The repair: forceRedeploymentReason rolls the apiservers out, node by node...');
      await lab.forceRedeployment('kube-apiserver');
      await show('All three serve the new certificate.', 'compliant');
    },
  },
  D: {
    title: "a scheduler's client certificate expires",
    async play(lab, { say, show }) {
      await show('The cluster is healthy.', 'compliant');
      say('The leading scheduler is left with a client certificate that expires in 10 seconds. No socket shows it.');
      const leader = await lab.leader();
      await lab.install(
        leader,
        'scheduler-client',
        await lab.mint('scheduler-client', { notAfter: fromNow(10 * SECOND) }),
      );
      await leader.restart();
      await show('Waiting for it to expire...', 'violation');
      say('The repair: it is started with the current certificate.');
      await lab.install(leader, 'scheduler-client', lab.current('scheduler-client'));
      await leader.restart();
      await show('Waiting for the 401s to stay away...', 'compliant');
    },
  },
  E: {
    title: 'one ingress replica keeps an old certificate',
    cover: ['ingress'],
    async play(lab, { say, show }) {
      say('Starting two real Traefik replicas, with an Ingress for store.example.test...');
      const traefik = await startTraefik(lab);
      try {
        const store = await traefik.ingress();
        await show('The cluster is healthy. rotawatch has found the Ingress and its pods by itself.', 'compliant');
        say('One replica loses its watch on the API, and stays ready. Then the certificate is renewed.');
        for (const pod of traefik.pods.slice(1)) traefik.stall(pod);
        await store.rotate();
        await show('Inside the grace window the finding is pending, and nobody is told.', 'pending');
        await show('Waiting for grace to end...', 'violation');
        say('The repair: the replica gets its connection back.');
        await traefik.resume();
        await show('Both replicas serve the new certificate.', 'compliant');
      } finally {
        await traefik.stop();
      }
    },
  },
  CA: CA_ROTATION,
};
