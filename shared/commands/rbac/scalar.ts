import { type ScalarTag, stringify } from 'yaml';

const WORD = /^(?!(y|n|yes|no|on|off|true|false|null)$)[a-z/][a-z0-9./-]*$/i;

/** A string that kubectl's YAML 1.1 reads back as that string, on one line that a terminal shows as it is. */
export function scalar(text: string): string {
  if (WORD.test(text)) return text;
  return JSON.stringify(text).replace(
    /[\u007f-\u009f\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff]/g,
    (raw) => `\\u${raw.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

const STRING: ScalarTag = {
  tag: 'tag:yaml.org,2002:str',
  default: true,
  identify: (value) => typeof value === 'string',
  resolve: (text) => text,
  stringify: ({ value }) => scalar(String(value)),
};

/** YAML in which every string is written by `scalar`. */
export function yamlOf(value: object): string {
  return stringify(value, { customTags: (tags) => [STRING, ...tags] });
}
