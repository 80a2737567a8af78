import * as z from 'zod';
import { RULE_DEFAULTS, RULE_IDS, type RuleId, type RuleSettings } from '../model/rules.ts';
import { SECOND } from '../model/time.ts';
import { SELECTOR } from './selector-schema.ts';
import { choice, count, duration, fields, flag, share } from './values.ts';

export const severity = choice(['critical', 'warning']);

const THRESHOLDS = {
  after: duration().describe('How long the condition must hold before the finding fires.'),
  checks: count(1, 100).describe('How many checks in a row must see it.'),
  count: count(1, 1000).describe('How many 401s, restarts or rotations make it hold.'),
  within: duration(SECOND).describe('The period in which those are counted.'),
  clearsAfter: duration().describe('How long it holds after the last evidence.'),
  lifeUsed: share.describe('The share of a lifetime past which it holds, such as 85%.'),
  criticalWithin: duration().describe(
    'It turns critical with this much time left. The default is 7d, or 5% of the life if that is less.',
  ),
};

function rule(id: RuleId): z.ZodOptional<z.ZodType<RuleSettings>> {
  const own = Object.entries(THRESHOLDS).filter(([key]) => key in RULE_DEFAULTS[id]);
  const settings = fields({
    enabled: flag.optional().describe('Whether the rule is applied.'),
    severity: severity.optional().describe(`The default is ${RULE_DEFAULTS[id].severity}.`),
    ...Object.fromEntries(own.map(([key, schema]) => [key, schema.optional()])),
  });
  return z
    .union([flag.transform((enabled) => ({ enabled })), settings])
    .optional()
    .describe('off, on, or the settings of this rule.');
}

const windows = fields({
  reload: duration().optional().describe('For a certificate that is reloaded live. The default is 10m.'),
  rollout: duration().optional().describe('For a certificate that arrives by rollout. The default is 45m.'),
  provider: duration().optional().describe("For a certificate of a cloud's load balancer. The default is 6h."),
}).meta({ id: 'windows' });

/** One time for a whole cluster is meant for its pods, and would be too short for a cloud. */
export const grace = z
  .union([duration().transform((both) => ({ reload: both, rollout: both })), windows])
  .meta({ id: 'grace', description: 'How long a rotation may take to reach every replica.' });

const graceOfMatches = z
  .union([duration().transform((all) => ({ reload: all, rollout: all, provider: all })), windows])
  .describe('How long a rotation of what matches may take to reach every replica.');

export const rules = fields(Object.fromEntries(RULE_IDS.map((id) => [id, rule(id)]))).meta({
  id: 'rules',
  description: 'Turn rules off, or set their severity and thresholds.',
});

export const override = fields({
  ...SELECTOR,
  severity: severity.optional().describe('The severity of every finding that matches.'),
  grace: graceOfMatches.optional(),
  rules: rules.optional(),
})
  .refine(
    (given) => given.area ?? given.namespace ?? given.certificate,
    'it needs an area, a namespace or a certificate',
  )
  .refine((given) => given.severity ?? given.grace ?? given.rules, 'it sets nothing: give it severity, grace or rules')
  .meta({ id: 'override', description: 'Settings for the certificates and findings that match.' });

const milliseconds = z.number().nonnegative();

/** A rule's settings as they come through a queue. */
export const queuedRuleSettings = z
  .object({
    enabled: z.boolean(),
    severity: z.enum(['critical', 'warning']),
    after: milliseconds,
    checks: z.int().positive(),
    count: z.int().positive(),
    within: milliseconds,
    clearsAfter: milliseconds,
    criticalWithin: milliseconds,
    lifeUsed: z.number().min(0).max(1),
  })
  .partial();
