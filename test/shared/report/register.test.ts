import { execFileSync, execSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { Ajv } from 'ajv';
import addFormats from 'ajv-formats';
import { parse as parseCsv } from 'csv-parse/sync';
import { readCertificates } from '../../../shared/input/certificates.ts';
import { parseSearchTexts } from '../../../shared/input/search-text.ts';
import { printable } from '../../../shared/model/text.ts';
import { DAY, formatInstant } from '../../../shared/model/time.ts';
import { INVENTORY_FORMATS } from '../../../shared/report/inventory-formats.ts';
import { selectInventory } from '../../../shared/report/inventory-selection.ts';
import { PLAIN } from '../../../shared/report/terminal/screen.ts';
import { createCa, issue } from '../../lab/pki.ts';
import { program } from '../../lab/programs.ts';
import { facts, NASTY, NOW, nasty, view } from './records.ts';

const binary = await program('openssl');
const endsIn = (days: number) => ({ notAfter: new Date(NOW + days * DAY) });
const distrusted = await createCa({ commonName: 'Zürich R1', organizations: ['Trust, Inc.'] });
const trusted = await createCa({ commonName: 'Zürich R10', organizations: ['Other'] });
const revoked = await issue(distrusted, {
  names: ['*.shop.example', '2001:db8::1'],
  serial: '8a0c51e2b7d94f3366',
  keyType: 'rsa',
  ...endsIn(-1),
});
const renewed = await issue(trusted, { names: ['shop.example'], ...endsIn(20) });
const other = await issue(trusted, { names: ['pay.example'], serial: '1000', ...endsIn(80) });

const MODERN = { protocol: 'TLSv1.3', cipher: 'TLS_AES_128_GCM_SHA256', keyExchange: 'x25519' };
const DATED = {
  protocol: 'TLSv1.2',
  cipher: 'TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256',
  keyExchange: 'secp256r1',
};

function entry(namespace: string, source, serving) {
  const read = ({ cert }) => readCertificates(cert)[0];
  const leaves = [...new Set([source, ...serving])].map(read).map((leaf) => {
    const { subject, issuer, dnsNames, ipAddresses, keyType, keyId, usages, signatureAlgorithm } = leaf;
    const names = [...dnsNames, ...ipAddresses];
    return { ...facts(leaf), subject, issuer, names, keyType, keySha256: keyId, usages, signatureAlgorithm };
  });
  const served = serving.map((leaf, index) => ({
    ...facts(read(leaf)),
    replica: `web-${index}`,
    stale: leaf !== source,
    negotiated: [index === 1 ? DATED : MODERN],
  }));
  return {
    ...view('').certificates[0],
    name: `${namespace}/tls`,
    area: 'workloads',
    namespace,
    component: 'web',
    renewer: { kind: 'cert-manager', name: `${namespace}/web` },
    source: `${namespace}/tls`,
    expected: facts(read(source)),
    served,
    leaves,
  };
}

const cluster = (name: string, certificates, more = {}) => ({
  ...view(name, { certificates, ...more }),
  checkedAt: formatInstant(NOW),
});
const FLEET = [
  cluster('prod', [entry('shop', renewed, [renewed, renewed, revoked]), entry('pay', other, [other])]),
  cluster('dev', [entry('shop', renewed, [renewed])]),
];

const render = (format: string, { find = undefined, ...request } = {}, clusters = FLEET) =>
  INVENTORY_FORMATS[format](
    selectInventory(clusters, NOW, { ...request, find: find && parseSearchTexts(find) }),
    NOW,
    PLAIN,
  );
const found = (request) =>
  JSON.parse(render('json', request)).clusters.flatMap(({ name, certificates }) =>
    certificates.map(({ owner, servedBy }) => `${name} ${owner} ${servedBy}`),
  );
const flat = (text: string) => text.replace(/\s+/g, ' ');
const x509 = (args: string, { cert } = revoked) =>
  String(execFileSync(binary, ['x509', '-noout', ...args.split(' ')], { input: cert }));
const ofKey = (command: string) =>
  String(execSync(`'${binary}' pkey -pubin -outform der | ${command}`, { input: x509('-pubkey') }));

test('each format has the owner, renewer, usages, algorithms, key and what was negotiated', () => {
  const keySha256 = ofKey(`'${binary}' dgst -sha256 -r`).slice(0, 64);
  const [stale, current] = JSON.parse(render('json')).clusters[0].certificates;
  const renewer = { kind: 'cert-manager', name: 'shop/web' };
  expect(stale).toMatchObject({ owner: 'shop', renewer, keySha256, signatureAlgorithm: 'SHA256-ECDSA' });
  expect(current.negotiated).toEqual([
    { ...DATED, replicas: ['web-1'] },
    { ...MODERN, replicas: ['web-0'] },
  ]);
  expect(parseCsv(render('csv'), { columns: true })[0]).toMatchObject({
    owner: 'shop',
    renewer: 'cert-manager shop/web',
    usages: stale.usages.join(' '),
    key_sha256: keySha256,
    negotiated_protocol: 'TLSv1.3',
    negotiated_cipher: MODERN.cipher,
    negotiated_key_exchange: 'x25519',
  });
  const table = render('table');
  expect(flat(table)).toContain(`negotiated TLSv1.2, ${DATED.cipher}, secp256r1 on web-1`);
  expect(table).toContain(`owner shop, renewer cert-manager shop/web\n`);
  expect(table).toContain(`key hash ${keySha256}\n`);
  expect(table.split('\n').filter((line) => line.length > 80)).toEqual([]);
});

describe('--find', () => {
  test.each([
    ['openssl -serial', () => x509('-serial')],
    ['the serial of openssl -text', () => /Serial Number:\s+\S+/.exec(x509('-text'))[0]],
    ['a serial with 00 and spaces', () => '00 8A 0C 51 E2 B7 D9 4F 33 66'],
    ['a serial with 0x', () => '0x8a0c51e2b7d94f3366'],
    ['a decimal serial', () => String(0x8a0c51e2b7d94f3366n)],
    ['openssl -fingerprint', () => x509('-fingerprint -sha256')],
    ['a bare fingerprint', () => x509('-fingerprint -sha256').split('=')[1]],
    ['openssl dgst of the key', () => ofKey(`'${binary}' dgst -sha256`)],
    ['sha256sum of the key', () => `${ofKey(`'${binary}' dgst -sha256 -r`).slice(0, 64)}  -`],
    ['a key pin', () => ofKey(`'${binary}' dgst -sha256 -binary | '${binary}' base64`)],
    ["curl's key pin", () => `sha256//${ofKey(`'${binary}' dgst -sha256 -binary | '${binary}' base64`)}`],
    ['openssl -issuer', () => x509('-issuer')],
    ['an issuer in the other order', () => x509('-issuer -nameopt RFC2253').replace('issuer=', '')],
    ['an issuer with spaces and quotes', () => x509('-issuer -nameopt oneline')],
    ['an issuer with slashes', () => x509('-issuer -nameopt compat')],
    ["an issuer's common name", () => 'zürich r1'],
    ["an issuer's organization", () => 'Trust, Inc.'],
    ['a host that a wildcard covers', () => 'WWW.shop.example.'],
    ['a URL', () => 'https://www.shop.example:8443/cart?id=1'],
    ['a host and port', () => 'www.shop.example:443'],
    ['the wildcard', () => '*.shop.example'],
    ['an IPv6 address', () => '[2001:DB8:0::1]:443'],
  ])('finds the one replica with the old certificate by %s', (_, text) => {
    expect(found({ find: [text()] })).toEqual(['prod shop web-2']);
  });

  test.each(['8a0c51e2b7d94f3367', 'a.b.shop.example', 'example', 'Zürich', 'CN=Zürich R1, O=Other', '4096'])(
    'does not find %s',
    (text) => expect(found({ find: [text] })).toEqual([]),
  );

  test('finds a certificate in every cluster, and takes several values and lines', () => {
    expect(found({ find: ['shop.example'] })).toEqual(['prod shop web-0,web-1', 'dev shop web-0']);
    const lines = `${x509('-serial')}${/Serial Number:.*/.exec(x509('-text', other))[0]}`;
    expect(found({ find: [lines] })).toEqual(['prod shop web-2', 'prod pay web-0']);
    expect(JSON.parse(render('json', { find: ['pay.example', 'gone'] })).filter.find).toEqual([
      { text: 'pay.example', matches: 1 },
      { text: 'gone', matches: 0 },
    ]);
  });

  test('refuses what it could never find, and does not repeat a key', () => {
    expect(() => parseSearchTexts([x509('-fingerprint -sha1')])).toThrow('only SHA-256');
    expect(() => parseSearchTexts(['serial=xyz'])).toThrow('not hex');
    expect(() => parseSearchTexts([revoked.key])).toThrow(/^--find takes no PEM[^\n]*$/);
  });

  test('with no match names issuers that are alike', () => {
    expect(flat(render('table', { find: ['Trust'] }))).toContain('These issuers contain that text: "O=Trust');
  });
});

test('--expires-within keeps what has expired, and narrows --find', () => {
  expect(found({ expiresWithin: 0 })).toEqual(['prod shop web-2']);
  expect(found({ expiresWithin: 20 * DAY })).toEqual(['prod shop web-2', 'prod shop web-0,web-1', 'dev shop web-0']);
  expect(render('table', { expiresWithin: 30 * DAY, find: ['pay.example'] })).toContain(
    'No certificate that was seen matches "pay.example" and expires within 30d.',
  );
});

const pay = entry('pay', other, [other]);
const NO_ROUTE = { subject: 'pay/web-1', cause: 'it timed out', kind: 'no-route', probe: 'in-pod' };
const GAPS = [
  ['an old result', { old: true }, 'The last check was at 2030-04-01T12:00:00Z'],
  ['an unknown part', { unknown: [NO_ROUTE] }, 'Unknown: pay/web-1: it timed out'],
  ['a pod out of reach', { notCovered: [NO_ROUTE] }, '1 pod: no route'],
  [
    'a gap that has a reason of its own',
    { notCovered: [{ ...NO_ROUTE, kind: 'absent', cause: 'it has no port' }] },
    '1 pod: it has no port.',
  ],
  ['an area that is off', { areasOff: ['ingress'] }, 'Areas off: ingress'],
  ['a namespace that is left out', { narrowedBy: { namespaces: { exclude: ['x'] } } }, 'Namespaces: not x'],
  ['a sampled balancer', { certificates: [{ ...pay, proof: 'sampled' }] }, '(pay/tls): only a balancer'],
  ['an unseen certificate', { certificates: [{ ...pay, proof: 'unseen', served: [] }] }, '(pay/tls): no replica'],
  [
    'a stale server that hid',
    { findings: [{ rule: 'rotation-not-reflected', certificate: 'pay/tls' }] },
    'a finding is open',
  ],
  ["an earlier release's result", { certificates: view('').certificates }, 'not in the stored result'],
];

describe('no match', () => {
  test('says so, and of a fleet that was wholly seen no more', () => {
    const table = render('table', { find: ['gone.example'] });
    expect(table).toMatch(/^No certificate that was seen matches "gone.example".\n/);
    expect(table).not.toContain('not seen');
  });

  test.each(GAPS)('comes with %s', (_, gap, text) => {
    const table = flat(render('table', { find: ['gone.example'] }, [...FLEET, cluster('edge', [pay], gap)]));
    expect(table).toContain('More may match in what was not seen: - edge: ');
    expect(table).toContain(text);
  });
});

describe('the CBOM', () => {
  const library = dirname(createRequire(import.meta.url).resolve('@cyclonedx/cyclonedx-library/package.json'));
  const schema = (name: string) => JSON.parse(readFileSync(join(library, `res/schema/${name}.SNAPSHOT.schema.json`)));
  const ajv = addFormats(new Ajv({ strict: false, formats: { 'iri-reference': true, 'idn-email': true } }));
  for (const name of ['spdx', 'jsf-0.82'])
    ajv.addSchema(schema(name), `http://cyclonedx.org/schema/${name}.SNAPSHOT.schema.json`);
  const validate = ajv.compile(schema('bom-1.6'));

  function validBom(request = {}, clusters = FLEET) {
    const text = render('cyclonedx', request, clusters);
    const bom = JSON.parse(text);
    expect(validate(bom) || validate.errors).toBe(true);
    const refs = [bom.metadata.component, ...bom.components].map((each) => each['bom-ref']);
    expect(bom.dependencies.map(({ ref }) => ref)).toEqual([...new Set(refs)]);
    const named = [...text.matchAll(/Ref": "(.*)"/g)].map(([, ref]) => ref);
    expect(refs).toEqual(expect.arrayContaining([...named, ...bom.dependencies.flatMap(({ dependsOn }) => dependsOn)]));
    expect(text.split('\n').map(printable)).toEqual(text.split('\n'));
    return bom;
  }
  const aggregates = (...args) => validBom(...args).compositions.map(({ aggregate }) => aggregate);

  test('has each certificate once, with its key, its signature, the protocols and where each is used', () => {
    const bom = validBom();
    const component = (ref: string) => bom.components.find((each) => each['bom-ref'] === ref);
    const places = ({ evidence }) => evidence.occurrences.map(({ location }) => location);
    expect(places(component(`certificate/${renewed.sha256}`))).toEqual([
      ...['prod/shop/web-0', 'prod/shop/web-1', 'prod/shop/tls'],
      ...['dev/shop/web-0', 'dev/shop/tls'],
    ]);
    const { certificateProperties } = component(`certificate/${revoked.sha256}`).cryptoProperties;
    expect(component(certificateProperties.signatureAlgorithmRef).name).toBe('SHA256-ECDSA');
    expect(component(certificateProperties.subjectPublicKeyRef).cryptoProperties).toMatchObject({
      relatedCryptoMaterialProperties: { type: 'public-key', size: 2048 },
    });
    const dated = bom.components.find(
      ({ cryptoProperties }) => cryptoProperties?.protocolProperties?.version === '1.2',
    );
    expect(dated.cryptoProperties.protocolProperties.cipherSuites).toMatchObject([{ name: DATED.cipher }]);
    expect(places(dated)).toEqual(['prod/shop/web-1']);

    expect(aggregates()).toEqual(['complete', 'complete', 'complete']);
    dated.cryptoProperties.assetType = 'cipher';
    expect(validate(bom)).toBe(false);
  });

  test.each(GAPS)('is incomplete with %s, for the fleet and that cluster', (_, gap) => {
    expect(aggregates({}, [FLEET[0], cluster('edge', [pay], gap)])).toEqual(['incomplete', 'complete', 'incomplete']);
  });

  test('is incomplete if it was filtered, or lacks clusters', () => {
    expect(aggregates({ find: ['pay.example'] })).toEqual(['incomplete', 'incomplete', 'incomplete']);
    expect(aggregates({}, [{ ...FLEET[0], scope: { namespaces: ['shop'] } }])).toEqual(['incomplete', 'incomplete']);
    expect(aggregates({ fleetGaps: ['A record is damaged.'] })).toEqual(['incomplete', 'complete', 'complete']);
    expect(aggregates({}, [])).toEqual(['incomplete']);
  });

  test('keeps hostile names as text', () => {
    const { components } = validBom({}, [cluster(NASTY, nasty().cluster.state.view.certificates)]);
    expect(components.map(({ name }) => name)).toContain(NASTY);
  });
});
