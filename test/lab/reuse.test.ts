import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { type Lab, startLab } from './index.ts';
import { apply } from './objects.ts';
import { createCa } from './pki.ts';
import { takeLease } from './pool/lease.ts';
import { isAlive } from './process.ts';
import { defineKinds } from './workloads/index.ts';

/** No other file asks for these names, so the next lab here gets the apiserver of the last. */
const options = { apiservers: 1, schedulers: 0, namedHosts: ['reused.example.test'] };

async function namesIn(lab: Lab) {
  const collections = [
    '/api/v1/namespaces',
    '/api/v1/pods',
    '/api/v1/secrets',
    '/api/v1/configmaps',
    '/apis/rbac.authorization.k8s.io/v1/clusterroles',
    '/apis/apiextensions.k8s.io/v1/customresourcedefinitions',
    '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations',
  ];
  const lists = await Promise.all(collections.map((path) => lab.api('GET', path)));
  return lists.map(({ items }) => items.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`));
}

test('the next lab has the same apiserver, and nothing of what the last one did, unless it changed a CA', async () => {
  const first = await startLab(options);
  const [{ pid }] = first.apiservers;
  const asNew = await namesIn(first);
  await defineKinds(first, 'cert-manager');
  const metadata = { namespace: 'shop', name: 'web', finalizers: ['lab.test/never'] };
  await apply(first, { apiVersion: 'cert-manager.io/v1', kind: 'Certificate', metadata });
  await first.api('DELETE', '/apis/rbac.authorization.k8s.io/v1/clusterroles/view');
  const refusesAll = {
    name: 'all.lab.test',
    clientConfig: { url: `https://127.0.0.1:${first.closedPort}` },
    rules: [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*'] }],
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
  };
  await first.rotate('named');
  await first.api('POST', '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations', {
    metadata: { name: 'all' },
    webhooks: [refusesAll],
  });
  writeFileSync(join(first.folder, 'state.db'), '');
  await first.stop();
  await expect(first.api('GET', '/version')).rejects.toThrow('No apiserver');

  const second = await startLab(options);
  try {
    expect(second.apiserver(0).pid).toBe(pid);
    expect(await namesIn(second)).toEqual(asNew);
    expect(existsSync(join(second.folder, 'state.db'))).toBe(false);
    expect((await second.apiserver(0).served('reused.example.test')).serial).toBe(second.current('named').serial);
    await defineKinds(second, 'cert-manager');
    expect((await second.api('GET', '/apis/cert-manager.io/v1/certificates')).items).toEqual([]);
    second.apiserver(0).writeClientCas(second.signers.client, await createCa());
  } finally {
    await second.stop();
  }
  expect([isAlive(pid), existsSync(second.folder)]).toEqual([false, false]);
});

test('two leases at once share nothing, and one whose program has exited is not given out again', async () => {
  const [first, second] = await Promise.all([takeLease('two at once'), takeLease('two at once')]);
  expect(first.folder).not.toBe(second.folder);
  expect(await (await first.program('short', ['sh', '-c', 'exit 3'], {})).exited).toMatchObject({ code: 3 });
  await first.end('keep');
  await second.end('keep');
  const next = await takeLease('two at once');
  await next.end('discard');
  expect(next).toMatchObject({ reused: true, folder: second.folder });
});
