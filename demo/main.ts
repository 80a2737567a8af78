/** `npm run demo -- A|B|C|D|E|CA` plays one incident on a real control plane, with the real command line. */
import { startLab } from '../test/lab/index.ts';
import { INCIDENTS } from './incidents.ts';
import { stageOn } from './stage.ts';

const letter = (process.argv[2] ?? 'C').toUpperCase();
const incident = INCIDENTS[letter];

if (!incident) {
  const known = Object.entries(INCIDENTS).map(([key, { title }]) => `  ${key}  ${title}`);
  console.error(`Usage: npm run demo -- [incident]\n${known.join('\n')}`);
  process.exit(2);
}

try {
  console.log(`Incident ${letter}: ${incident.title}`);
  const layout = incident.lab?.layout ?? 'OpenShift';
  console.log(`Starting etcd and a control plane with three kube-apiservers, laid out as ${layout}...`);
  const lab = await startLab({
    leaderElection: { leaseSeconds: 15, renewSeconds: 10, retrySeconds: 2 },
    ...incident.lab,
  });
  try {
    const stage = stageOn(lab, incident.cover);
    await incident.play(lab, stage);
    await stage.report();
  } finally {
    await lab.stop();
  }
} catch (error) {
  console.error(`The demo failed: ${(error as Error).message}`);
  process.exitCode = 1;
}
