export interface Arn {
  partition: string;
  service: string;
  region: string;
  account: string;
  resource: string;
}

/** Undefined for anything else, such as a plain name where an ARN is also allowed. */
export function parseArn(text: string): Arn | undefined {
  const [scheme, partition, service, region = '', account = '', ...rest] = text.split(':');
  if (scheme !== 'arn' || !partition || !service || rest.length === 0) return undefined;
  return { partition, service, region, account, resource: rest.join(':') };
}

export function partitionOf(region: string): string {
  if (region.startsWith('cn-')) return 'aws-cn';
  if (region.startsWith('eusc-')) return 'aws-eusc';
  return region.startsWith('us-gov-') ? 'aws-us-gov' : 'aws';
}
