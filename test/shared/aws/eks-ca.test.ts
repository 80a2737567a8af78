import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { openAwsAccess } from '../../../shared/access/aws.ts';
import { type Moto, startMoto } from '../../lab/moto.ts';
import { createCa, pem } from '../../lab/pki.ts';

const seconds = (date: string) => Date.parse(date) / 1000;
const json = (status: number, body: object, headers = {}) => ({ status, headers, body: JSON.stringify(body) });
const IN_USE = { id: 'first', signingStatus: 'IN_USE', createdAt: seconds('2020-01-01') };
const scheduledEvents = { firstAutoActivation: seconds('2029-06-01'), finalAutoActivation: seconds('2029-11-15') };

let moto: Moto;
const environment = { ...process.env };
beforeAll(async () => {
  moto = await startMoto();
  Object.assign(process.env, moto.env);
}, 300_000);
afterAll(async () => {
  process.env = environment;
  await moto?.stop();
});

// moto does not know the CAs of a cluster, so the replies are those of the API reference.
test.each([
  ['one CA', 1, undefined, []],
  [
    'a successor',
    2,
    { id: 'second', signingStatus: 'NOT_USED', createdAt: seconds('2028-01-01') },
    [/new cluster CA from 2029-06-01T00:00:00Z, and by 2029-11-15T00:00:00Z at the latest/],
  ],
  ['a CA that was replaced', 2, { id: 'former', signingStatus: 'NOT_USED', createdAt: seconds('2015-01-01') }, []],
  ['two CAs and no permission', 2, undefined, [/two CAs.*eks:ListCertificateAuthorities/]],
])('an EKS cluster with %s', async (title, count, other, warnings) => {
  const name = title.replaceAll(' ', '-');
  const data = Buffer.from(pem(...(await Promise.all(Array.from({ length: count }, () => createCa()))))).toString(
    'base64',
  );
  const paths: string[] = [];
  const remove = moto.intercept(({ path }) => {
    paths.push(path);
    if (path === `/clusters/${name}`)
      return json(200, { cluster: { arn: name, endpoint: 'https://127.0.0.1:1', certificateAuthority: { data } } });
    if (!other) return json(403, { message: 'Not allowed.' }, { 'x-amzn-errortype': 'AccessDeniedException' });
    if (path.endsWith(`/${other.id}`)) return json(200, { certificateAuthority: { ...other, scheduledEvents } });
    return json(200, { certificateAuthorities: [IN_USE, other] });
  });
  const source = { type: 'eks', name, region: 'us-east-1' } as const;
  const access = await openAwsAccess(source, new AbortController().signal, { allowLocal: false }).finally(remove);
  expect(access.warnings).toEqual(warnings.map((words) => expect.stringMatching(words)));
  expect(paths.length > 1).toBe(count > 1);
});
