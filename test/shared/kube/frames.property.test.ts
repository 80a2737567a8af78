import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { dataFrame, frameReader } from '../../../shared/kube/frames.ts';
import { FUZZ } from '../input/fuzz.ts';

const bytes = (constraints = {}) => fc.uint8Array(constraints).map((array) => Buffer.from(array));
const port = bytes({ minLength: 2, maxLength: 2 });

/** A channel's bytes as messages, cut at these lengths, of which any may be zero. */
function messages(channel: number, stream: Buffer, lengths: number[]): Buffer[] {
  let at = 0;
  return [...lengths, stream.length].map((length) => {
    at += length;
    return Buffer.concat([Buffer.of(channel), stream.subarray(at - length, at)]);
  });
}

test('the data comes out whole, however it is cut and whatever comes between', () => {
  const stray = fc.tuple(fc.integer({ min: 1, max: 255 }), bytes());
  fc.assert(
    fc.property(
      port,
      bytes({ maxLength: 60 }),
      fc.array(fc.nat(6)),
      fc.array(stray),
      (prefix, data, lengths, strays) => {
        const between = strays.map(([channel, rest]) => Buffer.concat([Buffer.of(channel), rest]));
        const all = messages(0, Buffer.concat([prefix, data]), lengths).flatMap((each, index) => [
          between[index] ?? Buffer.of(),
          each,
        ]);
        const frames = all.map(frameReader());
        expect(Buffer.concat(frames.flatMap((frame) => (frame.type === 'data' ? [frame.bytes] : [])))).toEqual(data);
      },
    ),
    FUZZ,
  );
});

test("the error channel's port is no error, and its text is", () => {
  fc.assert(
    fc.property(port, fc.string(), fc.array(fc.nat(3)), (prefix, text, lengths) => {
      const frames = messages(1, Buffer.concat([prefix, Buffer.from(text)]), lengths).map(frameReader());
      const errors = frames.flatMap((frame) => (frame.type === 'error' ? [frame.text] : []));
      expect(errors.join('')).toBe(text);
      expect(errors).not.toContain('');
    }),
    FUZZ,
  );
});

test('what is written is read back', () => {
  fc.assert(
    fc.property(port, bytes({ minLength: 1 }), (prefix, data) => {
      expect([prefix, data].map(dataFrame).map(frameReader())).toEqual([
        { type: 'nothing' },
        { type: 'data', bytes: data },
      ]);
    }),
    FUZZ,
  );
});

test('any messages give frames that are not empty, and errors that are short', () => {
  const message = fc
    .tuple(fc.nat(3), bytes({ maxLength: 2000, size: 'max' }))
    .map(([channel, rest]) => Buffer.concat([Buffer.of(channel), rest]));
  fc.assert(
    fc.property(fc.array(fc.oneof(message, bytes()), { maxLength: 5 }), (all) => {
      for (const frame of all.map(frameReader())) {
        if (frame.type === 'data') expect(frame.bytes.length).toBeGreaterThan(0);
        if (frame.type === 'error') expect(frame.text.length).toBeLessThanOrEqual(1024);
      }
    }),
    FUZZ,
  );
});
