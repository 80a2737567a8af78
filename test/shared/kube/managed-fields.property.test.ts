import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { withoutManagedFields } from '../../../shared/kube/managed-fields.ts';

const cut = (text: string) => JSON.parse(withoutManagedFields(Buffer.from(text)).toString());

/** What a tenant can write in an annotation, or in the key of an item that `managedFields` names. */
const text = fc
  .array(fc.constantFrom(',"managedFields":[', ']},"spec":{', ']},', ']', '"', '\\', '}', 'é', 'x'), { maxLength: 5 })
  .map((parts) => parts.join(''));

const pod = fc.tuple(text, text, text, fc.boolean()).map(([note, key, argument, isManaged]) => ({
  metadata: {
    name: 'web',
    annotations: { note },
    ownerReferences: [{ name: note }],
    ...(isManaged && { managedFields: [{ manager: 'kubectl', fieldsV1: { [`k:${key}`]: {} } }] }),
  },
  spec: { containers: [{ args: [argument] }] },
}));

const stripped = ({ items }) =>
  items.map(({ metadata: { managedFields: _, ...metadata }, spec }) => ({ metadata, spec }));

test('whatever the pods hold, and however the list is laid out, only managedFields are lost', () => {
  const alphabetical = (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;
  fc.assert(
    fc.property(fc.array(pod), (items) => {
      const list = { items };
      for (const json of [JSON.stringify(list), JSON.stringify(list, null, 1), JSON.stringify(list, alphabetical)])
        expect(stripped(cut(json))).toEqual(stripped(list));
    }),
  );
});

test('a pod whose managedFields cannot be cut keeps them, and the next loses its own', () => {
  const withKey = (key: string) => ({
    metadata: { name: 'web', managedFields: [{ fieldsV1: { [key]: {} } }] },
    spec: {},
  });
  const items = [withKey('f:a'), withKey('k:{"mountPath":"/a]"}'), withKey('f:b')];
  const bare = { metadata: { name: 'web', managedFields: '[{"fieldsV1":{"f:a":{}}}]'.length }, spec: {} };
  expect(cut(JSON.stringify({ items }))).toEqual({ items: [bare, items[1], bare] });
});

test('a reply that is cut off stays so', () => {
  const json = '{"items":[{"metadata":{"name":"web","managedFields":[{"manager":"kubectl"}]},"spec":{}}]}';
  for (let length = 0; length < json.length; length++) expect(() => cut(json.slice(0, length))).toThrow();
});
