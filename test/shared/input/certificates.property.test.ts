import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { readCertificates } from '../../../shared/input/certificates.ts';
import { chain, createCa, issue } from '../../lab/pki.ts';
import { SAVED_AS } from './files.ts';
import { FUZZ, outcome } from './fuzz.ts';

const root = await createCa({ commonName: 'root' });
const middle = await createCa({ commonName: 'middle', issuer: root });
const leaf = await issue(middle, { names: ['api.example.com'] });
const hashes = (input) => readCertificates(input).map(({ sha256 }) => sha256);

test('order, repeats, remarks, indentation and encoding do not change the chain', () => {
  const blocks = fc.shuffledSubarray([leaf.cert, leaf.cert, middle.cert, root.cert, leaf.key], { minLength: 5 });
  const remark = fc.string().map((text) => `# ${text}\n`);
  fc.assert(
    fc.property(
      blocks,
      remark,
      fc.stringMatching(/^[ \t]{0,8}$/),
      fc.constantFrom(...SAVED_AS),
      (order, between, indent, [, save]) => {
        const text = order.map((block) => between + block.replace(/^/gm, indent)).join('');
        expect(hashes(save(text))).toEqual([leaf.sha256, middle.sha256, root.sha256]);
      },
    ),
    FUZZ,
  );
});

test('a cut inside a block is an error, never a shorter chain', () => {
  const text = chain(leaf);
  fc.assert(
    fc.property(fc.integer({ min: 1, max: text.length }), (length) => {
      const cut = text.slice(0, length);
      fc.pre(!/END CERTIFICATE-----\n?$/.test(cut));
      expect(outcome(() => hashes(cut))).toMatch(/cut off/);
    }),
    FUZZ,
  );
});

test('damage gives a certificate or an error that quotes nothing', () => {
  const der = Buffer.from(leaf.cert.replace(/-----.*-----/g, ''), 'base64');
  const pkcs7Start = Buffer.from('308006092a864886f70d010702a0803080a080', 'hex');
  const samples = fc.constantFrom(
    Buffer.from(leaf.key + chain(leaf)),
    der,
    Buffer.concat([pkcs7Start, der, Buffer.alloc(8)]),
  );
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 4 });
  fc.assert(
    fc.property(samples, edits, (sample, changes) => {
      const bytes = Buffer.from(sample);
      for (const [at, byte] of changes) bytes[at % bytes.length] = byte;
      const result = outcome(() => readCertificates(bytes));
      if (typeof result === 'string') expect(result).not.toMatch(/[\w+/]{14}/);
      else expect(Number.isFinite(result[0].notAfter)).toBe(true);
      if (changes.length === 0) expect(result[0].sha256).toBe(leaf.sha256);
    }),
    FUZZ,
  );
});
