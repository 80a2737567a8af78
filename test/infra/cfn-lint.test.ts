import { basename, dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { CloudAssembly } from 'aws-cdk-lib/cx-api';
import { launch } from '../lab/process.ts';
import { program } from '../lab/programs.ts';
import { configOf, HOME, useApps } from './apps.ts';
import { exampleSynth } from './synth.ts';

const { synth } = useApps();

const network = { name: 'private', vpcId: 'vpc-0a1b2c3d4e5f60001', subnetIds: ['subnet-0a1b2c3d4e5f60001'] };
const roleArn = 'arn:aws:iam::777788889999:role/rotawatch-eks';

const WHAT_THE_EXAMPLE_LACKS = {
  accounts: [
    { ...HOME, securityHub: true, networks: [{ ...network, ipv6: true }] },
    { name: 'away', id: '444455556666', region: 'eu-west-1', tableReaders: [`arn:aws:iam::${HOME.id}:role/on-call`] },
  ],
  notify: { webhooks: [{ url: 'http://alertmanager.internal:9093', format: 'alertmanager', network: 'private' }] },
  clusters: [
    { name: 'near', account: 'home', eks: 'near' },
    { name: 'far', account: 'away', eks: { name: 'far', region: 'us-west-2', roleArn } },
    { name: 'chained', account: 'away', eks: { name: 'chained', region: 'us-west-2', roleArn }, inCluster: true },
    { name: 'irsa.*', account: 'home', inCluster: { oidcIssuer: 'https://oidc.example.com/irsa' } },
    { name: 'reader', account: 'home', parameter: '/reader', aws: { region: 'us-west-2', roleArn: `${roleArn}-2` } },
    { name: 'no way in', account: 'home', inCluster: true },
  ],
};

/** AWS has these, and cfn-lint 1.47 does not know them yet. */
const NEWER_THAN_CFN_LINT = [
  / W3037 \S+ '(listcertificateauthorities|describecertificateauthority)' /,
  / E3002 Resources\.RotawatchDashboard\w+\.Properties\.Tags: /,
];

/** The launcher in conda-forge's package names a module that cfn-lint does not have, so its entry point is called. */
async function cfnLint(templates: string[], region: string): Promise<string[]> {
  const python = join(dirname(await program('cfn-lint')), 'python');
  const entryPoint = [python, '-W', 'ignore', '-c', 'from cfnlint.runner import main; main()'];
  // The CDK itself writes the redundant DependsOn of W3005.
  const flags = ['--format', 'json', '--regions', region, '--ignore-checks', 'W3005'];
  const { stdout, stderr } = await launch([...entryPoint, ...flags, '--', ...templates]).exited;
  expect(stderr).toBe('');
  return JSON.parse(stdout).map(
    ({ Filename, Rule, Location, Message }) =>
      `${basename(Filename)} ${Rule.Id} ${Location.Path?.join('.')}: ${Message}`,
  );
}

test('the stacks of the example, and of a fleet with Security Hub, a relay, readers, pods and an access stack, pass cfn-lint', async () => {
  const example = new CloudAssembly((await exampleSynth()).out);
  const stacks = [...example.stacks, ...synth(configOf(WHAT_THE_EXAMPLE_LACKS)).assembly.stacks];
  expect(stacks).toHaveLength(6);

  // Most of cfn-lint's time goes into starting and into loading a region's schemas.
  const complaints: string[] = [];
  for (const region of new Set(stacks.map(({ environment }) => environment.region))) {
    const inRegion = stacks.filter(({ environment }) => environment.region === region);
    complaints.push(
      ...(await cfnLint(
        inRegion.map(({ templateFullPath }) => templateFullPath),
        region,
      )),
    );
  }
  expect(complaints.filter((each) => !NEWER_THAN_CFN_LINT.some((known) => known.test(each)))).toEqual([]);
}, 600_000);
