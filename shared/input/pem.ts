import { InputError } from '../model/errors.ts';
import { lineAt } from './text.ts';

export interface PemBlock {
  label: string;
  /** Decodes on demand, so that a private key beside a certificate is never decoded. */
  der(): Buffer;
}

/** A whole block, or else a BEGIN or END line without its partner. */
const BLOCK =
  /-----BEGIN ([A-Z0-9 #]{1,40})-----(?=([\s\S]*?)-----)\2-----END \1-----|-----(BEGIN|END) [A-Z0-9 #]{1,40}-----/g;

/** The blocks of a text, however they are indented or wrapped. Errors name a line and never quote it. */
export function pemBlocks(commented: string): PemBlock[] {
  const text = commented.replace(/^[ \t]*#.*/gm, '').trimEnd();
  const refuse = (offset: number, cause: string): InputError =>
    new InputError(`the PEM block at line ${lineAt(text, offset)} is ${cause}`);
  let end = 0;
  const blocks = Array.from(text.matchAll(BLOCK), ({ 0: whole, 1: label = '', 2: body = '', 3: edge, index }) => {
    if (edge) throw refuse(index, `cut off: it has no ${edge === 'END' ? 'BEGIN' : 'END'} line`);
    end = index + whole.length;
    function der(): Buffer {
      // A literal `\n` has passed through JSON or a shell.
      const encoded = body.replace(/\s+|\\[nr]/g, '');
      // Node would skip what is not base64.
      if (!/^[A-Za-z0-9+/=]+$/.test(encoded)) throw refuse(index, 'damaged: it is not base64');
      return Buffer.from(encoded, 'base64');
    }
    return { label, der };
  });
  const lastLine = text.slice(Math.max(end, text.lastIndexOf('\n'))).trim();
  if (lastLine && '-----BEGIN'.startsWith(lastLine.slice(0, 10)))
    throw refuse(text.length, 'cut off: it has no END line');
  return blocks;
}

export function toPem(der: Buffer): string {
  return `-----BEGIN CERTIFICATE-----\n${der.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END CERTIFICATE-----\n`;
}
