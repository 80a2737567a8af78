import { expect, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { grantByProfile } from '../../../../shared/commands/rbac/grant.ts';
import { renderManifest } from '../../../../shared/commands/rbac/manifest.ts';
import { actionsOf, formatAction } from '../../../../shared/kube/permission.ts';
import { clusterSpec, PROFILE_NAMES } from '../../../../shared/model/cluster.ts';
import { RULE_IDS } from '../../../../shared/model/rules.ts';

const spec = clusterSpec({ name: 'any', source: { type: 'kubeconfig' } });
const EVERYTHING = { secrets: true, clientSecrets: true, portForward: true, canary: true, trustBundles: true };

test.each(PROFILE_NAMES)('by default %s only reads, and Secrets only by name', (profile) => {
  const documents = parseAllDocuments(renderManifest(grantByProfile(profile, spec, { secrets: true })));
  expect(documents.flatMap(({ errors }) => errors)).toEqual([]);
  for (const { verbs, resources, resourceNames } of documents.flatMap((each) => each.toJS()?.rules ?? [])) {
    expect([['get'], ['list'], ['get', 'list']]).toContainEqual(verbs);
    if (resources?.includes('secrets')) expect(resourceNames.length).toBeGreaterThan(0);
  }
  expect(renderManifest(grantByProfile(profile, spec, { secrets: false }))).not.toContain('[secrets]');
});

test('every rule that needs a permission is enabled by one', () => {
  const grants = (['openshift', 'eks'] as const).map((profile) => grantByProfile(profile, spec, EVERYTHING));
  const enabled = grants.flatMap(({ permissions }) => permissions).flatMap(({ rules }) => rules);
  expect(RULE_IDS.filter((rule) => !enabled.includes(rule))).toEqual([
    'ca-change',
    'not-observable',
    'credential-expiring',
  ]);
});

test('EKS needs its leases, its metrics and the CSRs', () => {
  const { permissions } = grantByProfile('eks', { ...spec, cover: [] }, { secrets: true, group: 'rotawatch' });
  expect(permissions.flatMap(actionsOf).map(formatAction)).toEqual([
    'list certificatesigningrequests.certificates.k8s.io',
    'get leases.coordination.k8s.io kube-scheduler in kube-system',
    'get ksh.metrics.eks.amazonaws.com/metrics container',
    'get leases.coordination.k8s.io kube-controller-manager in kube-system',
    'get kcm.metrics.eks.amazonaws.com/metrics container',
  ]);
});

test('without a cluster it says what it could not limit or include', () => {
  expect(grantByProfile('openshift', spec, EVERYTHING).warnings.join()).toMatch(/named certificates.*every pod/);
});

test('a group that holds everyone is refused', () => {
  expect(() => grantByProfile('k3s', spec, { secrets: true, group: 'system:authenticated' })).toThrow('of your own');
});
