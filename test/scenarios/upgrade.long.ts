import { execFile } from 'node:child_process';
import { afterEach, expect, test } from '@jest/globals';
import { type Home, newHome } from '../cli/run.ts';
import { type Lab, MINUTE, startLab } from '../lab/index.ts';
import { buildReleased } from '../released.ts';

let lab: Lab;
let home: Home;
afterEach(() => Promise.all([lab?.stop(), home.remove()]));

test.each([1, 2])(
  'what the release of format %d stored goes on in this one, with no finding announced again',
  async (format) => {
    home = newHome();
    const released = await buildReleased(format, home.folder);

    lab = await startLab();
    const endpoints = [
      {
        name: 'public api',
        component: 'front',
        serverName: lab.serverName('localhost'),
        addresses: lab.apiservers.map(({ address }) => address),
      },
    ];
    const rules = { 'not-observable': { after: '0s', checks: 1 } };
    const clusters = [{ name: 'lab', kubeconfig: lab.kubeconfig, endpoints }];
    const config = home.write(
      'rotawatch.yaml',
      JSON.stringify({ grace: '0s', state: 'state.db', rules, skip: ['port-forward'], clusters }),
    );
    const args = ['check', '--config', config, '--format', 'json'];
    const checkReleased = async () => {
      const ran = await new Promise<string>((done) =>
        execFile(process.execPath, [released, ...args], (_, stdout) => done(stdout)),
      );
      return JSON.parse(ran).clusters[0];
    };
    const check = async () => JSON.parse((await home.run(args)).stdout).clusters[0];
    const identities = ({ findings }) =>
      findings.map(({ id, rule, state, since, replicas }) => ({ id, rule, state, since, replicas }));

    await checkReleased();
    lab.hold(lab.apiserver(1));
    await lab.rotate('named');
    await lab.rotate('localhost');
    lab.scheduler(1).autoRestart = false;
    await lab.scheduler(1).stop();
    // A leader gives up its lease when it stops, and the other takes a few seconds to claim it.
    await lab.leader();
    const before = await checkReleased();
    expect(new Set(before.findings.map(({ rule }) => rule))).toEqual(
      new Set(['rotation-not-reflected', 'replicas-disagree', 'not-observable']),
    );

    const events = async () =>
      JSON.parse((await home.run(['history', '--config', config, '--format', 'json'])).stdout).clusters[0].events;
    const history = await events();
    const after = await check();
    // The release of format 1 did not follow these, so they are seen for the first time. So are the kubelets.
    const added = format === 1 ? ['aggregator-client', 'kubelet-client', 'etcd-client', 'csr-signer'] : [];
    const others = (await events()).filter(({ certificate, area }) => !added.includes(certificate) && area !== 'nodes');
    expect([identities(after), after.notices, others]).toEqual([identities(before), [], history]);

    await Promise.all([lab.release(), lab.scheduler(1).start()]);
    const { notices } = await check();
    expect(notices.map(({ id, kind }) => `${kind} ${id}`).sort()).toEqual(
      before.findings.map(({ id }) => `resolved ${id}`).sort(),
    );
  },
  5 * MINUTE,
);
