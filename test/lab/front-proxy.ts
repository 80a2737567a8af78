import { join } from 'node:path';
import { writeKeyPair } from './files.ts';
import { SHARED_FILES } from './flags.ts';
import { type Certificate, type CertificateOptions, issue } from './pki.ts';
import type { Site } from './site.ts';

/** Replaces the certificate that apiservers present to aggregated APIs. They reload it by themselves. */
export async function rotateFrontProxyClient(
  { folder, frontProxyCa }: Pick<Site, 'folder' | 'frontProxyCa'>,
  options: CertificateOptions = {},
): Promise<Certificate> {
  const certificate = await issue(frontProxyCa, { commonName: 'front-proxy-client', ...options });
  writeKeyPair(join(folder, SHARED_FILES.frontProxyClient), certificate);
  return certificate;
}
