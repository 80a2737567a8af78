import { expect, test } from '@jest/globals';
import { planCertificates } from '../../../shared/areas/ingress/certificates.ts';

const NOW = Date.UTC(2026, 0, 5);
const proxy = { component: 'traefik/traefik', namespace: 'traefik', picksByName: true, dependsOn: [] };
const wildcard = (sha256: string) => ({ sha256, dnsNames: ['*.example.test'], ipAddresses: [] });

/** A namespace's own copy of a Secret, which one Ingress there refers to. */
function copyIn(namespace: string, leaf: object) {
  const secret = { namespace, name: 'tls' };
  const claim = {
    proxy,
    owner: secret,
    secret,
    hosts: [`${namespace}.example.test`],
    binding: 'declared',
    dependsOn: [],
  };
  const source = { location: `${namespace}/tls`, name: 'tls', chain: { value: [leaf] } };
  return { name: source.location, namespace, claims: [claim], source, renewer: { kind: 'unknown' } };
}

const otherLeaves = ({ binding }) => binding.otherSources.map(({ leaf }) => leaf.sha256);

test("a copy may be answered with another namespace's leaf, but its own is no other source", () => {
  const copies = [copyIn('a', wildcard('old')), copyIn('b', wildcard('new')), copyIn('c', wildcard('new'))];
  expect(planCertificates(proxy, copies, NOW).map(otherLeaves)).toEqual([['new'], ['old', 'new'], ['old', 'new']]);
});

test('the work for a wildcard that is copied to many namespaces grows no faster than their number', () => {
  const readsFor = (namespaces: number): number => {
    let reads = 0;
    const leaf = new Proxy(wildcard('same'), {
      get(target, key) {
        reads++;
        return target[key];
      },
    });
    const copies = Array.from({ length: namespaces }, (_, index) => copyIn(`team-${index}`, leaf));
    expect(planCertificates(proxy, copies, NOW).map(otherLeaves)).toEqual(copies.map(() => ['same']));
    return reads;
  };
  expect(readsFor(500)).toBeLessThan(11 * readsFor(50));
});
