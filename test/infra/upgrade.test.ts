import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, jest, test } from '@jest/globals';
import { Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { parse } from 'yaml';
import { addEksAccess } from '../../infra/eks-access.ts';
import { placeEksGrants } from '../../infra/eks-grants.ts';
import { lockFileOf, updateLockFile } from '../../infra/lock-file.ts';
import { configOf, HOME, useApps } from './apps.ts';
import { identitiesOf } from './identities.ts';
import { propertiesOf, ROOT, readJson } from './synth.ts';

const { newApp, newFolder, synth } = useApps();
const said = jest.spyOn(console, 'error').mockImplementation(() => undefined);
const FIXTURES = join(ROOT, 'test/infra/fixtures');
const ROLE = 'arn:aws:iam::444455556666:role/rotawatch-eks';
const eks = (name, region, more = {}) => ({ name, eks: { name, region, roleArn: ROLE }, ...more });

test('every resource of the released stacks is updated in place, also after accounts and regions are added', () => {
  const released = readJson(FIXTURES, 'released-resources.json');
  const written = parse(readFileSync(join(FIXTURES, 'released.yaml'), 'utf8'));
  const path = join(newFolder(), 'rotawatch.yaml');
  function lostBy(config) {
    writeFileSync(path, JSON.stringify(config));
    const identities = identitiesOf(synth(path).assembly.stacks);
    const named = identities.filter((line) => /AccessEntry|IAM::Role rotawatch/.test(line));
    const withoutStack = named.map((line) => line.split(' ').slice(2).join(' '));
    expect(withoutStack.filter((line) => line.includes('rotawatch-eks /'))).toHaveLength(2);
    expect(withoutStack).toEqual([...new Set(withoutStack)]);
    return released.filter((line) => !identities.includes(line));
  }
  expect(lostBy(written)).toEqual([]);
  expect(said).toHaveBeenCalledWith(expect.stringMatching(/wrote .*rotawatch\.lock\.json.*Commit it/));

  written.accounts.unshift(
    { name: 'new', id: '444455556666', region: 'us-east-2' },
    { name: 'analytics-eu', id: '777788889999', region: 'eu-west-1' },
  );
  const roleArn = 'arn:aws:iam::444455556666:role/team/rotawatch-eks';
  written.clusters.push({ name: 'early', account: 'new', eks: { name: 'early', region: 'ap-south-1', roleArn } });
  expect(lostBy(written)).toEqual([]);
});

test('released clusters that are switched to inCluster, or to their own access entry, lose only that access, and can go back', () => {
  const released = readJson(FIXTURES, 'released-resources.json');
  const written = parse(readFileSync(join(FIXTURES, 'released.yaml'), 'utf8'));
  const path = join(newFolder(), 'rotawatch.yaml');
  function deploy(change) {
    writeFileSync(path, JSON.stringify({ ...written, clusters: written.clusters.map(change) }));
    const identities = identitiesOf(synth(path).assembly.stacks);
    const lost = released.filter((line) => !identities.includes(line)).map((line) => line.split(' ').slice(2, 4));
    return { identities, lost: lost.map((words) => words.join(' ')).sort(), lock: readJson(lockFileOf(path)) };
  }
  const entries = (...names) => names.map((name) => `AWS::EKS::AccessEntry ${name}`);
  const all = entries('own', 'own-away', 'with-stack', 'with-stack-away', 'without-stack');

  const ownEntry = deploy((each) => (each.eks?.name ? { ...each, eks: { ...each.eks, accessEntry: false } } : each));
  expect(ownEntry.lost).toEqual(all.slice(1));

  const switched = deploy((each) => (each.eks ? { ...each, inCluster: true } : each));
  // The role that a discovery also uses stays.
  const others = switched.lost.filter((line) => !line.startsWith('AWS::IAM::Policy'));
  expect(others).toEqual([...all, 'AWS::IAM::Role rotawatch-eks']);
  expect(switched.identities.filter((line) => line.includes('PodIdentityAssociation'))).toHaveLength(5);
  expect(switched.lock).toMatchObject(ownEntry.lock);

  expect(deploy((each) => each)).toMatchObject({ lost: [], lock: ownEntry.lock });
});

describe('the lock file', () => {
  const AWAY = { name: 'away', id: '444455556666', region: 'eu-west-1' };
  const fleet = (accounts, ...regions) =>
    configOf({ accounts, clusters: regions.map((region) => eks(region, region, { account: 'home' })) });
  const newPath = () => join(newFolder(), 'rotawatch.lock.json');
  const inStack = (stack) => ({ '444455556666/rotawatch-eks': stack });

  test('is not written for a fleet without a generated role', () => {
    const path = newPath();
    updateLockFile(path, configOf({ accounts: [HOME], clusters: [{ name: 'a', eks: 'a' }] }));
    expect(existsSync(path)).toBe(false);
  });

  test('keeps a role in its stack when the clusters of that region leave, and when it is used again', () => {
    const path = newPath();
    for (const regions of [['eu-west-1', 'us-east-2'], ['us-east-2'], [], ['ap-south-1']]) {
      expect(updateLockFile(path, fleet([HOME], ...regions))).toEqual(
        inStack('rotawatch-access-444455556666-eu-west-1'),
      );
    }
  });

  test("says what to do when a role's stack has left the configuration", () => {
    const path = newPath();
    updateLockFile(path, fleet([HOME, AWAY], 'eu-west-1'));
    expect(() => updateLockFile(path, fleet([HOME], 'eu-west-1'))).toThrow(/rotawatch-away.*Destroy that stack/);
    expect(readJson(path)).toEqual({ eksRoleStacks: inStack('rotawatch-away') });
  });

  test('is read with a byte order mark, and refused untouched when it is damaged', () => {
    const path = newPath();
    const eksRoleStacks = inStack('rotawatch-access-444455556666-us-east-2');
    writeFileSync(path, `\ufeff${JSON.stringify({ eksRoleStacks })}\r\n`);
    expect(updateLockFile(path, fleet([HOME, AWAY], 'eu-west-1'))).toEqual(eksRoleStacks);
    writeFileSync(path, '<<<<<<< HEAD');
    expect(() => updateLockFile(path, fleet([HOME], 'eu-west-1'))).toThrow('is not of the form');
    expect(readFileSync(path, 'utf8')).toBe('<<<<<<< HEAD');
  });
});

describe("an EKS role's trust policy", () => {
  function trustOf(count: number) {
    const accounts = Array.from({ length: count }, (_, n) => ({ id: String(100000000000 + n), region: 'us-east-1' }));
    const clusters = accounts.map(({ id }) => eks(`c${id}`, 'eu-west-1', { account: id }));
    const discover = accounts.map(({ id }) => ({
      account: id,
      eks: { tags: { a: 'b' }, region: 'eu-west-1', roleArn: ROLE },
    }));
    const name = 'rotawatch-access-444455556666-eu-west-1';
    const stack = new Stack(newApp(), name, { env: { account: '444455556666', region: 'eu-west-1' } });
    addEksAccess(stack, name, placeEksGrants(configOf({ accounts, clusters, discover })));
    const [{ AssumeRolePolicyDocument }] = propertiesOf(Template.fromStack(stack).toJSON(), 'AWS::IAM::Role');
    expect(JSON.stringify(AssumeRolePolicyDocument).length).toBeLessThanOrEqual(2048);
    for (const { Principal } of AssumeRolePolicyDocument.Statement) {
      expect(Principal.AWS).toEqual(accounts.map(({ id }) => `arn:aws:iam::${id}:root`));
    }
    return AssumeRolePolicyDocument.Statement[0].Condition;
  }

  test('names each caller of three accounts', () => expect(trustOf(3).ArnEquals['aws:PrincipalArn']).toHaveLength(6));

  test('has a pattern for the callers of 25 accounts', () => {
    expect(trustOf(25)).toEqual({ ArnLike: { 'aws:PrincipalArn': 'arn:aws:iam::*:role/rotawatch-*' } });
  });

  test('is refused when the accounts alone do not fit', () => expect(() => trustOf(30)).toThrow('rotawatch-eks-2'));
});
