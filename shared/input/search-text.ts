import { canonicalIp } from '../model/certificate.ts';
import { InputError } from '../model/errors.ts';

/** One value of `--find`, as each thing that it can be. A value with no label can be several. */
export interface SearchText {
  /** As it was given. */
  text: string;
  /** As `serialKey` writes them. A long number can be decimal or hex. */
  serials: string[];
  /** Lower-case hex: a SHA-256 of a certificate or of a key, or its start. */
  hash?: string;
  host?: string;
  /** As `nameParts` writes them, or one value with no attribute. */
  issuer?: string[];
}

/** Fewer digits of a hash would match by chance. */
const SHORTEST_HASH = 8;
/** A shorter number is read only as hex, or the serial 10 would also find 0A. */
const SHORTEST_DECIMAL = 10;

/** Several lines are several values, as in a CA's list of revoked serials. */
export function parseSearchTexts(given: readonly string[]): SearchText[] {
  // The value is not repeated, since it could be a private key.
  if (given.some((text) => text.includes('-----BEGIN'))) {
    throw new InputError(
      '--find takes no PEM. Give the fingerprint that openssl x509 -noout -fingerprint -sha256 prints.',
    );
  }
  const lines = given.flatMap((text) => text.replace(/:[ \t\r]*\n\s*/g, ': ').split('\n'));
  return [...new Set(lines.map((line) => line.trim()))].filter(Boolean).map(parseSearchText);
}

const LABELS = {
  serial: /^serial(?: ?number)?\s*[=:]\s*/i,
  issuer: /^issuer\s*[=:]\s*/i,
  hash: /^(?:pin-)?(?:sha2?-?256(?: fingerprint|\([^)]*\))?|fingerprint)\s*(?:[=:]\s*|\/\/?(?=[\w+/-]{43}=?$))/i,
  weakHash: /^(?:sha-?1|md5|sha2?-?(?:224|384|512))(?: fingerprint)?\s*=/i,
};

function parseSearchText(text: string): SearchText {
  const after = (label: RegExp): string => text.replace(label, '');
  if (LABELS.weakHash.test(text))
    throw new InputError('--find knows only SHA-256 fingerprints. Run openssl x509 -noout -fingerprint -sha256.');
  if (LABELS.issuer.test(text)) return { text, serials: [], issuer: nameParts(after(LABELS.issuer)) };
  if (LABELS.serial.test(text)) {
    const serials = serialsIn(after(LABELS.serial));
    if (serials.length === 0) throw new InputError('--find was given a serial that is not hex digits.');
    return { text, serials };
  }
  if (LABELS.hash.test(text)) {
    const hash = hashIn(after(LABELS.hash));
    if (!hash) throw new InputError('--find was given a SHA-256 that is neither hex nor base64.');
    return { text, serials: [], hash };
  }
  return { text, serials: serialsIn(text), hash: hashIn(text), host: hostIn(text), issuer: nameParts(text) };
}

function hexIn(text: string): string | undefined {
  const digits = text.replace(/^0x|[\s:-]/gi, '').toLowerCase();
  return /^[0-9a-f]+$/.test(digits) ? digits : undefined;
}

/** Equal for equal serials, given as hex. */
export function serialKey(hex: string): string {
  return hex.toLowerCase().replace(/^(-?)0+(?=.)/, '$1');
}

function serialsIn(text: string): string[] {
  // openssl x509 -text prints a short serial as `4096 (0x1000)`.
  const [, sign = '', value = ''] = /^-?\d+ \((-?)(0x\w+)\)$/.exec(text) ?? /^(-?)(.*)$/.exec(text) ?? [];
  const hex = hexIn(value);
  if (hex === undefined) return [];
  const mayBeDecimal = /^\d+$/.test(value) && value.length >= SHORTEST_DECIMAL;
  return [hex, ...(mayBeDecimal ? [BigInt(value).toString(16)] : [])].map((each) => serialKey(sign + each));
}

function hashIn(text: string): string | undefined {
  // sha256sum ends its line with the name of its input.
  const value = text.replace(/\s+(?:\*?-|\*stdin)$/, '').replace(/^"(.*)";?$/, '$1');
  const hex = hexIn(value);
  if (hex !== undefined) return hex.length >= SHORTEST_HASH && hex.length <= 64 ? hex : undefined;
  return /^[\w+/-]{43}=?$/.test(value) ? Buffer.from(value, 'base64').toString('hex') : undefined;
}

/** The host of a name, an address, a `host:port` or a URL, as a certificate would name it. */
export function hostIn(text: string): string | undefined {
  const ip = canonicalIp(text);
  if (ip) return ip;
  const url = `https://${text.replace(/^[a-z][\w+.-]*:\/\/|^DNS:/i, '')}`;
  // A URL would read a serial such as 1234 as an IPv4 address.
  if (!URL.canParse(url) || /^(?:0x[0-9a-f]*|\d+)(?::|$)/i.test(text)) return undefined;
  return new URL(url).hostname.replace(/^\[|[\].]$/g, '');
}

/** The parts of a distinguished name as lower-case `attribute=value`, in whichever style OpenSSL or Node wrote it. */
export function nameParts(name: string): string[] {
  const unescaped = name
    .replace(/(?:\\x?[0-9a-f]{2})+/gi, (bytes) => Buffer.from(bytes.replace(/\\x?/gi, ''), 'hex').toString())
    .replace(/\\(.)/g, '$1')
    .replaceAll('"', '');
  return unescaped
    .split(/[,/+]\s*(?=\w[\w.]*\s*=)/)
    .map((part) =>
      part
        .replace(/\s*=\s*/, '=')
        .trim()
        .toLowerCase(),
    )
    .filter(Boolean);
}
