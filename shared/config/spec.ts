import * as z from 'zod';
import { AREAS, OPTIONAL_AREAS } from '../model/area.ts';
import { type ClusterSpec, NAMESPACE_PATTERN, PROFILE_NAMES, SKIPPABLE, STARTTLS_PROTOCOLS } from '../model/cluster.ts';
import { InputError } from '../model/errors.ts';
import { LIMITS } from '../model/limits.ts';
import { RULE_IDS } from '../model/rules.ts';
import { WEEKDAYS } from '../model/silence.ts';
import { clip, printable } from '../model/text.ts';
import { queuedRuleSettings } from './rule-schema.ts';

const name = z.string().min(1);
const optional = name.optional();
const duration = z.number().nonnegative();
const count = z.int().positive();
const labels = z.record(z.string(), z.string());
const namespaceNames = z.array(z.string().regex(NAMESPACE_PATTERN));
const rule = z.enum(RULE_IDS);

const source = z.discriminatedUnion('type', [
  z.object({ type: z.literal('kubeconfig'), path: optional, context: optional }),
  z.object({ type: z.literal('secretsManager'), id: name, region: optional, context: optional }),
  z.object({ type: z.literal('parameter'), name, region: optional, context: optional }),
  z.object({ type: z.literal('eks'), name, region: optional, roleArn: optional, watcherRegion: optional }),
  z.object({ type: z.literal('pod') }),
]);

const service = z.object({ namespace: name, name, port: z.union([name, count]).optional() });

const endpoint = z
  .object({
    name,
    component: name,
    secret: z.object({ namespace: name, name, key: name }).optional(),
    serverName: optional,
    addresses: z.array(z.string().regex(/^\S+:\d{1,5}$/)).max(LIMITS.replicas),
    service: service.optional(),
    shared: z.boolean().optional(),
    ca: z.array(name).optional(),
    starttls: z.enum(STARTTLS_PROTOCOLS).optional(),
    proxyProtocol: z.boolean().optional(),
    arrival: z.enum(['reload', 'rollout']).optional(),
  })
  .refine(({ addresses, service }) => addresses.length > 0 || service, {
    path: ['addresses'],
    message: 'there is none, and no service',
  });

const rules = z.partialRecord(rule, queuedRuleSettings);
const grace = z.object({ reload: duration, rollout: duration, provider: duration }).partial();
const selector = z
  .object({ area: z.array(z.enum(AREAS)), namespace: z.array(name), certificate: z.array(name) })
  .partial();
const override = selector.extend({
  severity: queuedRuleSettings.shape.severity,
  grace: grace.optional(),
  rules: rules.optional(),
});
const acceptance = selector.extend({ reason: name, component: z.array(name).optional(), until: z.number().optional() });

const window = selector.extend({
  name,
  days: z.array(z.enum(WEEKDAYS)),
  start: z.string().regex(/^\d\d:\d\d$/),
  duration,
  timeZone: name,
  clusters: z.array(name).optional(),
  labels: labels.optional(),
  rules: z.array(rule).optional(),
});

const knownAreas = z.array(z.string()).transform((names) => OPTIONAL_AREAS.filter((area) => names.includes(area)));

/** Unknown keys and areas are dropped, not refused: during a deploy the sender may be one version ahead. */
const spec: z.ZodType<ClusterSpec> = z.object({
  key: name,
  name,
  labels,
  origin: name,
  account: optional,
  region: optional,
  checkedBy: z.literal('pod').optional(),
  source,
  aws: z.object({ region: name, roleArn: optional, watcherRegion: optional }).optional(),
  profile: z.enum(['auto', ...PROFILE_NAMES]),
  endpoints: z.array(endpoint).max(LIMITS.certificates),
  cover: z.union([z.literal('auto'), knownAreas]).default('auto'),
  namespaces: z
    .object({ include: namespaceNames, exclude: namespaceNames, labels, excludeLabels: labels })
    .partial()
    .optional(),
  ingressClasses: z.array(z.object({ name, service, proxyProtocol: z.boolean().optional() })).optional(),
  extraCas: z.array(name),
  canary: z.object({ namespace: name }).optional(),
  kubeletMetrics: z.boolean().optional(),
  skip: z.array(z.enum(SKIPPABLE)),
  timeout: z.number().positive(),
  policy: z.object({
    grace,
    rules,
    overrides: z.array(override).default([]),
    accept: z.array(acceptance).default([]),
    strict: z.boolean(),
    hibernates: z.boolean(),
    recordOnly: z.boolean(),
    interval: z.number().positive(),
    maintenance: z.array(window),
  }),
});

/** Validates a cluster that came through a queue, or through the table to its pod. */
export function parseSpec(json: unknown): ClusterSpec {
  const parsed = spec.safeParse(json);
  if (parsed.success) return parsed.data;
  const causes = parsed.error.issues.slice(0, 5).map(({ path, message }) => `${path.join('.') || 'it'}: ${message}`);
  throw new InputError(`the message does not describe a cluster: ${printable(clip(causes.join('; '), 600))}`);
}
