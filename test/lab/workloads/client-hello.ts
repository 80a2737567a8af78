const HANDSHAKE_RECORD = 22;
/** The record's header, the message's header, the version and the random bytes. */
const FIXED_BYTES = 5 + 4 + 2 + 32;

export function isHandshake(firstBytes: Buffer): boolean {
  return firstBytes[0] === HANDSHAKE_RECORD;
}

/**
 * The name in a ClientHello. Node's own SNICallback adds to the default certificate when the key types differ,
 * and takes only one of an RSA and ECDSA pair, so the server chooses before TLS starts.
 */
export function serverNameOf(hello: Buffer): string | undefined {
  try {
    let at = FIXED_BYTES;
    // The session id, the cipher suites and the compression methods each start with their length.
    for (const size of [1, 2, 1]) at += size + hello.readUIntBE(at, size);
    for (at += 2; hello.readUInt16BE(at) !== 0; ) at += 4 + hello.readUInt16BE(at + 2);
    return hello.toString('latin1', at + 9, at + 9 + hello.readUInt16BE(at + 7));
  } catch {
    return undefined;
  }
}
