import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { ALL_AREAS } from '../../../shared/areas/index.ts';
import { afterCertSyncer } from '../../../shared/discover/distributions/openshift-remedies.ts';
import { judge, type Verdict } from '../../../shared/judge/judge.ts';
import { APISERVER } from '../../../shared/model/cluster.ts';
import { MINUTE } from '../../../shared/model/time.ts';
import { jsonOf } from '../../../shared/notify/channels/json.ts';
import { textOf } from '../../../shared/notify/text/message.ts';
import { World } from '../judge/world.ts';
import { observationOf, REMEDIES } from '../judge/world-observation.ts';
import { cluster } from '../store/samples.ts';

const PAGE = 'docs/notices.md';
const prod = cluster('prod', { account: '111122223333', region: 'us-east-1', labels: { team: 'platform' } });

/** The notice that the judge raises, with OpenShift's remedy, when a certificate reaches one apiserver in three. */
function stuckRotation() {
  const world = new World();
  const remedies = { ...REMEDIES, cluster: { reload: afterCertSyncer(APISERVER) } };
  for (const replica of world.apiservers) replica.name = `kube-apiserver-${replica.node}`;
  const check = (earlier?: Verdict) => {
    const observation = observationOf(world);
    const [named] = observation.certificates;
    named.name = 'api-cert';
    named.expected.source.location = 'openshift-config/api-cert';
    named.expected.copies[0].location = 'openshift-kube-apiserver/user-serving-cert-000';
    named.expected.copies[0].name = 'user-serving-cert-000';
    return judge({ areas: ALL_AREAS, spec: world.spec, earlier, observation, remedies, silences: [], now: world.now });
  };
  const healthy = check();
  world.pass(5 * MINUTE).rotate('named', world.apiservers.slice(0, 1), world.issue({ serial: '5F3A9C01' }));
  const pending = check(healthy);
  world.pass(10 * MINUTE);
  return check(pending).notices[0];
}

const message = [{ cluster: prod, notice: stuckRotation() }];
const options = { store: { table: 'rotawatch-prod', region: 'us-east-1' } };
const { subject, body } = textOf(message, options);

test.each([
  ['text', `Subject: ${subject}\n\n${body}`],
  ['json', `${JSON.stringify(JSON.parse(jsonOf(message, options)), null, 2)}\n`],
])("the manual's %s sample is what is sent (UPDATE_SAMPLES=1 writes it)", (form, sample) => {
  const block = new RegExp(`(?<=<!-- sample: ${form} -->\\n\`\`\`${form}\\n).*?(?=\`\`\`)`, 's');
  if (process.env.UPDATE_SAMPLES)
    writeFileSync(
      PAGE,
      readFileSync(PAGE, 'utf8').replace(block, () => sample),
    );
  expect(block.exec(readFileSync(PAGE, 'utf8'))?.[0]).toBe(sample);
});
