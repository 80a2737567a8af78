const KEY = ',"managedFields":';
const START = Buffer.from(`${KEY}[`);
/** No string can hold this, since its quotation marks would be escaped. */
const END = Buffer.from(']},"spec":{');
const CLOSING_BRACKET = 0x5d;

/**
 * Cuts `managedFields` out of the JSON of objects that have a spec, in place. They are half of a pod, and most of the time
 * that parsing it takes. It cuts only what is laid out as the apiserver writes it, and leaves the number of bytes that it
 * cut, since they count towards a namespace's limits.
 */
export function withoutManagedFields(json: Buffer): Buffer {
  let length = 0;
  let keptFrom = 0;
  for (let start = json.indexOf(START); start >= 0; ) {
    const end = json.indexOf(CLOSING_BRACKET, start);
    if (end < 0) break;
    if (END.equals(json.subarray(end, end + END.length))) {
      const cutFrom = start + KEY.length;
      length += json.copy(json, length, keptFrom, cutFrom);
      keptFrom = end + 1;
      length += json.write(String(keptFrom - cutFrom), length);
    }
    start = json.indexOf(START, end);
  }
  return json.subarray(0, length + json.copy(json, length, keptFrom));
}

export function bytesCutFrom({ managedFields }: Record<string, unknown>): number {
  return typeof managedFields === 'number' ? managedFields : 0;
}
