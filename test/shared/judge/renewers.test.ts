import { expect, test } from '@jest/globals';
import { renewerOfEntry, renewerOfLeaf } from '../../../shared/judge/track/renewers.ts';
import { DAY } from '../../../shared/model/time.ts';
import { watched } from './world.ts';

const leaf = (commonName: string, issuer = 'CN=ca') => ({ commonName, subject: `CN=${commonName}`, issuer });
const group = (renewer, expected = { from: 'source' }) => ({ renewer, expected });
const UNKNOWN = { kind: 'unknown' };
const KUBELETS = group({ kind: 'distribution' }, { from: 'per-replica', origin: 'csr' });
const STRIMZI = group({ kind: 'add-on', name: 'Strimzi', life: 365 * DAY });
const lasting = (days: number) => ({ ...leaf('web'), notBefore: 0, notAfter: days * DAY });
const OF_AMAZON = leaf('web', 'C=US, O=Amazon, CN=Amazon RSA 2048 M02');
const BY_CSR = leaf('system:node:a');
const SELF_MADE = leaf('b@1767614400', 'CN=b-ca@1767614400');

test.each([
  [
    'a Certificate that only the second area found',
    [group(UNKNOWN), group({ kind: 'cert-manager', certificate: { namespace: 'shop', name: 'web' } })],
    [leaf('web')],
    { kind: 'cert-manager', name: 'shop/web' },
  ],
  ['an add-on', [STRIMZI], [lasting(365)], { kind: 'add-on', name: 'Strimzi' }],
  ["a user's longer certificate on an add-on's pods", [STRIMZI], [lasting(730)], UNKNOWN],
  [
    "a balancer's certificate from Amazon",
    [{ ...group(UNKNOWN, { from: 'peers' }), arrival: 'provider' }],
    [OF_AMAZON],
    { kind: 'provider', name: 'ACM' },
  ],
  ["a Secret's certificate from Amazon", [group(UNKNOWN)], [OF_AMAZON], UNKNOWN],
  ['a provider', [group({ kind: 'provider', name: 'ACM' })], [], { kind: 'provider', name: 'ACM' }],
  [
    "OpenShift's service CA",
    [group(UNKNOWN)],
    [leaf('web', 'CN=openshift-service-serving-signer@1767614400')],
    { kind: 'add-on', name: 'service-ca' },
  ],
  ['a Secret made by hand', [group(UNKNOWN)], [leaf('web')], UNKNOWN],
  ['kubelets that ask by CSR', [KUBELETS], [BY_CSR], { kind: 'kubelet' }],
  ['kubelets of which one made its own', [KUBELETS], [BY_CSR, SELF_MADE], { kind: 'self-made' }],
  ['kubelets whose distribution signs for them', [KUBELETS], [leaf('a')], { kind: 'distribution', name: 'k3s' }],
  ['a pod that made its own', [group(UNKNOWN, { from: 'peers-once-agreed' })], [SELF_MADE], { kind: 'self-made' }],
])('the renewer of %s', (_, groups, leaves, renewer) => {
  expect(renewerOfEntry({ profile: 'k3s' }, groups, leaves)).toEqual(renewer);
});

test("a kubelet that asks by CSR keeps its own renewer beside one that doesn't", () => {
  expect(renewerOfLeaf({}, [KUBELETS], BY_CSR)).toEqual({ kind: 'kubelet' });
});

test("a result has each certificate's renewer, and each leaf's key, usages and signature algorithm", () => {
  const facts = { usages: ['server'], signatureAlgorithm: 'SHA256-RSA' };
  const { view } = watched({}, (world) =>
    world.rotate('named', world.apiservers, world.issue({ ...facts, keyId: 'ab12' })),
  );
  expect(view.certificates.find(({ name }) => name === 'named')).toMatchObject({
    renewer: { kind: 'distribution' },
    leaves: [{ ...facts, keySha256: 'ab12' }],
  });
});
