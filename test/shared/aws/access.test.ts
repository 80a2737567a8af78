import { CreateSecretCommand, PutSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { PutParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { openAwsAccess } from '../../../shared/access/aws.ts';
import { KEPT_FOR, wasRenewed } from '../../../shared/aws/source-cache.ts';
import { createCa } from '../../lab/pki.ts';
import { createSecret, jsonReply, kubeconfigOf, refusal, useMoto } from './moto.ts';

const moto = useMoto();
afterEach(() => jest.restoreAllMocks());

const { signal } = new AbortController();
const secret = (id) => ({ type: 'secretsManager', id });
const open = (source) => openAwsAccess(source, signal, { allowLocal: false });
const tokenOf = async (source) => (await (await open(source)).credential(signal)).headers.authorization.slice(7);
const renew = (SecretId, token) =>
  new SecretsManagerClient().send(new PutSecretValueCommand({ SecretId, SecretString: kubeconfigOf({ token }) }));
const later = (duration) => jest.spyOn(Date, 'now').mockReturnValue(Date.now() + duration);

describe('a stored kubeconfig', () => {
  test('is read from a secret by name, by an ARN in another region, or as binary', async () => {
    await createSecret('by-name', kubeconfigOf({ token: 'one' }));
    const arn = await createSecret('by-arn', kubeconfigOf({ token: 'two' }), {}, 'eu-west-1');
    const SecretBinary = Buffer.from(`\ufeff${kubeconfigOf({ token: 'three' })}`, 'utf16le');
    await new SecretsManagerClient().send(new CreateSecretCommand({ Name: 'binary', SecretBinary }));
    expect(await Promise.all(['by-name', arn, 'binary'].map(secret).map(tokenOf))).toEqual(['one', 'two', 'three']);
  });

  test('is read from an encrypted parameter', async () => {
    const Value = kubeconfigOf({ token: 'four' });
    await new SSMClient().send(new PutParameterCommand({ Name: '/fleet/a', Type: 'SecureString', Value }));
    expect(await tokenOf({ type: 'parameter', name: '/fleet/a' })).toBe('four');
  });

  test.each([
    ['exec', { exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'true' } }],
    ['tokenFile', { tokenFile: 'token' }],
  ])('is refused in a function, with the reason, if it has %s', async (key, user) => {
    await createSecret(key, kubeconfigOf(user));
    await expect(tokenOf(secret(key))).rejects.toThrow(key === 'exec' ? /plugin/ : /file/i);
  });

  test('that is missing or forbidden is named, and the failure is not kept', async () => {
    await expect(open(secret('late'))).rejects.toThrow(/^Cannot read the secret late: .*ResourceNotFoundException/);
    await createSecret('late', kubeconfigOf({ token: 'five' }));
    const allow = moto.intercept(() => refusal('AccessDeniedException', 'Not you'));
    await expect(open(secret('late'))).rejects.toThrow('Cannot read the secret late: Not you (AccessDeniedException)');
    allow();
    expect(await tokenOf(secret('late'))).toBe('five');
  });
});

describe('a warm function', () => {
  test('reads a secret once, and again when its copy is old', async () => {
    await createSecret('kept', kubeconfigOf({ token: 'old' }));
    await open(secret('kept'));
    await renew('kept', 'new');
    expect(await tokenOf(secret('kept'))).toBe('old');
    later(KEPT_FOR);
    expect(await tokenOf(secret('kept'))).toBe('new');
  });

  test('can ask whether its copy is out of date', async () => {
    await createSecret('asked', kubeconfigOf({ token: 'old' }));
    await open(secret('asked'));
    expect(await wasRenewed(secret('asked'), Infinity, signal)).toBe(false);
    await renew('asked', 'new');
    expect(await wasRenewed(secret('asked'), Infinity, signal)).toBe(true);
    expect(await tokenOf(secret('asked'))).toBe('new');
  });

  test('does not hold on to a credential that is due for renewal', async () => {
    const now = Math.floor(Date.now() / 1000);
    const parts = [{ alg: 'RS256' }, { iat: now - 90_000, exp: now + 10_000 }, 'signature'];
    const token = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
    await createSecret('due', kubeconfigOf({ token }));
    await open(secret('due'));
    await renew('due', 'new');
    later(5 * 60_000);
    expect(await tokenOf(secret('due'))).toBe('new');
  });
});

describe('an EKS cluster', () => {
  const described = (cluster) =>
    moto.intercept(({ service }) =>
      service === 'eks' ? jsonReply({ cluster: { arn: 'arn', ...cluster } }) : undefined,
    );

  test('has the server and CA that AWS gives, asked for and signed as the role', async () => {
    const { cert: pem } = await createCa();
    described({ endpoint: 'https://127.0.0.1:1', certificateAuthority: { data: Buffer.from(pem).toString('base64') } });
    const source = { type: 'eks', name: 'prod', roleArn: 'arn:aws:iam::444455556666:role/rotawatch-eks' };
    const access = await open(source);
    expect(access).toMatchObject({ server: 'https://127.0.0.1:1', insecure: false });
    expect(access.ca.trim()).toBe(pem.trim());
    expect((await access.credential(signal)).life).toBeUndefined();

    const [key] = /ASIA\w+/.exec(moto.requests.find(({ service }) => service === 'eks').headers.authorization);
    expect(Buffer.from((await tokenOf(source)).slice(11), 'base64url').toString()).toContain(`Credential=${key}`);
  });

  test('that does not exist, is not ready, or whose role is refused says so', async () => {
    const source = { type: 'eks', name: 'new', region: 'us-east-1' };
    await expect(open(source)).rejects.toThrow('There is no EKS cluster named new in us-east-1.');
    described({ status: 'CREATING' });
    await expect(open(source)).rejects.toThrow('Its status is CREATING.');
    const body = '<ErrorResponse><Error><Code>AccessDenied</Code><Message>Not you</Message></Error></ErrorResponse>';
    moto.intercept(() => ({ status: 403, body }));
    await expect(open({ ...source, roleArn: 'arn:aws:iam::444455556666:role/closed' })).rejects.toThrow(
      'Cannot assume the role arn:aws:iam::444455556666:role/closed: Not you (AccessDenied)',
    );
  });
});
