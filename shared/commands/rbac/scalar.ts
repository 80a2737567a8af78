const WORD = /^(?!(y|n|yes|no|on|off|true|false|null)$)[a-z/][a-z0-9./-]*$/i;

/** A string that kubectl's YAML 1.1 reads back as that string, on one line that a terminal shows as it is. */
export function scalar(text: string): string {
  if (WORD.test(text)) return text;
  return JSON.stringify(text).replace(
    /[\u007f-\u009f\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff]/g,
    (raw) => `\\u${raw.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
