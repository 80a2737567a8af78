import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { loadConfig } from '../../shared/config/load.ts';
import { launch } from '../lab/process.ts';
import { program } from '../lab/programs.ts';
import { configOf, HOME, useApps } from './apps.ts';
import { ROOT } from './synth.ts';

const { synth } = useApps();

const network = { name: 'private', vpcId: 'vpc-0a1b2c3d4e5f60001', subnetIds: ['subnet-0a1b2c3d4e5f60001'] };
const roleArn = 'arn:aws:iam::777788889999:role/rotawatch-eks';

const WHAT_THE_EXAMPLE_LACKS = {
  accounts: [
    { ...HOME, securityHub: true, networks: [network] },
    { name: 'away', id: '444455556666', region: 'eu-west-1', tableReaders: [`arn:aws:iam::${HOME.id}:role/on-call`] },
  ],
  notify: { webhooks: [{ url: 'http://alertmanager.internal:9093', format: 'alertmanager', network: 'private' }] },
  clusters: [
    { name: 'near', account: 'home', eks: 'near' },
    { name: 'far', account: 'away', eks: { name: 'far', region: 'us-west-2', roleArn } },
  ],
};

/** AWS has these, and cfn-lint 1.47 does not know them yet. */
const NEWER_THAN_CFN_LINT = [
  / W3037 \S+ '(listcertificateauthorities|describecertificateauthority)' /,
  / E3002 Resources\.RotawatchDashboard\w+\.Properties\.Tags: /,
];

/** The launcher in conda-forge's package names a module that cfn-lint does not have, so its entry point is called. */
async function cfnLint(template: string, region: string): Promise<string[]> {
  const python = join(dirname(await program('cfn-lint')), 'python');
  const entryPoint = [python, '-W', 'ignore', '-c', 'from cfnlint.runner import main; main()'];
  // The CDK itself writes the redundant DependsOn of W3005.
  const flags = ['--format', 'json', '--regions', region, '--ignore-checks', 'W3005'];
  const { stdout, stderr } = await launch([...entryPoint, ...flags, '--', template]).exited;
  expect(stderr).toBe('');
  return JSON.parse(stdout).map(({ Rule, Location, Message }) => `${Rule.Id} ${Location.Path?.join('.')}: ${Message}`);
}

test.each([
  ['the example', () => loadConfig(join(ROOT, 'examples/fleet.yaml'))],
  ['a fleet with Security Hub, a relay, readers and an access stack', () => configOf(WHAT_THE_EXAMPLE_LACKS)],
])(
  'the stacks of %s pass cfn-lint',
  async (_, config) => {
    const { stacks } = synth(config()).assembly;
    expect(stacks).toHaveLength(3);
    const complaints: string[] = [];
    for (const { stackName, templateFullPath, environment } of stacks)
      complaints.push(...(await cfnLint(templateFullPath, environment.region)).map((each) => `${stackName} ${each}`));
    expect(complaints.filter((each) => !NEWER_THAN_CFN_LINT.some((known) => known.test(each)))).toEqual([]);
  },
  600_000,
);
