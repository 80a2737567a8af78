import * as z from 'zod';
import type { Instant } from '../../model/time.ts';
import { managedFields, maybe, objectName, statusConditions, strings, text } from './fields.ts';

const service = maybe(z.object({ namespace: objectName, name: objectName, port: maybe(z.number()) }));
/** `caBundle` is base64. */
const clientConfig = z.object({ service, url: maybe(z.string()), caBundle: maybe(z.string()) });
const metadata = z.object({ name: text, annotations: strings, generation: maybe(z.number()), managedFields });

export type ClientConfig = z.output<typeof clientConfig>;

export const webhookConfigurationSchema = z.object({
  metadata,
  webhooks: maybe(
    z.array(z.object({ name: text, clientConfig, failurePolicy: maybe(text), rules: maybe(z.array(z.object({}))) })),
  ),
});

export const definitionMetadataSchema = z.object({ metadata: metadata.extend({ uid: maybe(text) }) });

export const customResourceDefinitionSchema = definitionMetadataSchema.extend({
  spec: z.object({
    versions: maybe(z.array(z.object({}))),
    conversion: maybe(z.object({ webhook: maybe(z.object({ clientConfig: maybe(clientConfig) })) })),
  }),
});

export const apiServiceSchema = z.object({
  metadata,
  spec: z.object({ service, caBundle: maybe(z.string()), insecureSkipTLSVerify: maybe(z.boolean()) }),
  status: maybe(z.object({ conditions: statusConditions })),
});

export type ApiService = z.output<typeof apiServiceSchema>;

export interface Unavailability {
  cause: 'client-refused' | 'server-expired' | 'server-untrusted' | 'other';
  /** The apiserver's own words. */
  message: string;
  since?: Instant;
}

const CAUSES: [Unavailability['cause'], RegExp][] = [
  ['server-expired', /x509: certificate has expired or is not yet valid/],
  ['server-untrusted', /x509: /],
  ['client-refused', /bad status from \S+: 401\b|remote error: tls: .*certificate/],
];

/** Why the apiserver cannot use an aggregated API. All faults of certificates have the reason `FailedDiscoveryCheck`, so only Go's own wording tells them apart. */
export function unavailabilityOf({ status }: ApiService): Unavailability | undefined {
  const condition = status?.conditions?.find((each) => each.type === 'Available' && each.status === 'False');
  if (!condition) return undefined;
  const { message = '', lastTransitionTime } = condition;
  const [cause = 'other'] = CAUSES.find(([, wording]) => wording.test(message)) ?? [];
  return { cause, message, since: lastTransitionTime };
}
