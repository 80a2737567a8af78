import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { CLIENT_OPTIONS, callAws } from './call.ts';

/** The bucket may be in any region. */
export function putPage(bucket: string, key: string, html: string, signal?: AbortSignal): Promise<void> {
  return callAws(`write s3://${bucket}/${key}`, signal, async () => {
    const client = new S3Client({ ...CLIENT_OPTIONS, followRegionRedirects: true });
    const input = { Bucket: bucket, Key: key, Body: html, ContentType: 'text/html; charset=utf-8' };
    await client.send(new PutObjectCommand(input), { abortSignal: signal }).finally(() => client.destroy());
  });
}
