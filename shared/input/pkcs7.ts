import { asn1, childrenOf, parseDer } from './der.ts';

const SIGNED_DATA = Buffer.from('06092a864886f70d010702', 'hex');

export function isPkcs7(der: Buffer): boolean {
  return der.subarray(2, 6 + SIGNED_DATA.length).includes(SIGNED_DATA);
}

/** The DER of each certificate in a SignedData. node-forge's own PKCS#7 reader fails on all keys but RSA. */
export function unpackPkcs7(der: Buffer): Buffer[] {
  const root = parseDer(der);
  const [signedData] = childrenOf(childrenOf(root)[1]);
  const certificates = childrenOf(signedData).find(
    ({ tagClass, type }) => tagClass === asn1.Class.CONTEXT_SPECIFIC && type === 0,
  );
  return childrenOf(certificates).map((node) => Buffer.from(asn1.toDer(node).getBytes(), 'latin1'));
}
