import * as z from 'zod';
import { OPTIONAL_AREAS } from '../model/area.ts';
import { CANARY_NAMESPACE, NAMESPACE_PATTERN, PROFILE_NAMES, SKIPPABLE } from '../model/cluster.ts';
import { RULE_DEFAULTS, RULE_IDS, type RuleId, type RuleSettings } from '../model/rules.ts';
import { HOUR, SECOND } from '../model/time.ts';
import { ingressClass } from './endpoint-schema.ts';
import { choice, count, duration, fields, flag, labels, list, matching, share, tags, text } from './values.ts';

export const severity = choice(['critical', 'warning']);

const THRESHOLDS = {
  after: duration().describe('How long the condition must hold before the finding fires.'),
  checks: count(1, 100).describe('How many checks in a row must see it.'),
  count: count(1, 1000).describe('How many 401s, restarts or rotations make it hold.'),
  within: duration(SECOND).describe('The period in which those are counted.'),
  clearsAfter: duration().describe('How long it holds after the last evidence.'),
  lifeUsed: share.describe('The share of a lifetime past which it holds, such as 85%.'),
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

const grace = z.union([
  duration().transform((both) => ({ reload: both, rollout: both })),
  fields({
    reload: duration().optional().describe('For a certificate that is reloaded live. The default is 10m.'),
    rollout: duration().optional().describe('For a certificate that arrives by rollout. The default is 45m.'),
  }),
]);

const canary = z.union([
  flag.transform((on) => on && { namespace: CANARY_NAMESPACE }),
  fields({
    namespace: matching(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'the name of a namespace')
      .optional()
      .describe(`Where the pod is made. The default is ${CANARY_NAMESPACE}.`),
  }).transform(({ namespace = CANARY_NAMESPACE }) => ({ namespace })),
]);

const namespaceNames = list(matching(NAMESPACE_PATTERN, 'the name of a namespace, in which * stands for any text'));
const namespaceLabels = tags.optional();
const namespaces = fields({
  include: namespaceNames.describe('Only these. In a name, * stands for any text.'),
  exclude: namespaceNames.describe('None of these.'),
  labels: namespaceLabels.describe('Only those that have all of these labels.'),
  excludeLabels: namespaceLabels.describe('None that has any of these labels.'),
});

const shared = (id: string, description: string): { id: string; description: string } => ({ id, description });

/** What the fleet sets for all, and a cluster or a discovery for itself. */
export const SETTINGS = {
  profile: choice(['auto', ...PROFILE_NAMES])
    .optional()
    .describe('The distribution. The default, auto, detects it; none checks only the server and the endpoints.'),
  labels: labels.nullish().describe('Labels for selecting clusters and routing their notices.'),
  cover: list(choice([...OPTIONAL_AREAS, 'all'])).describe('The areas to check besides the control plane, or all.'),
  namespaces: namespaces
    .meta(shared('namespaces', 'Which namespaces those areas look at. The default is all.'))
    .optional(),
  ingressClasses: list(ingressClass.meta(shared('ingressClass', 'The pods that serve one class.')), 64).describe(
    'The pods of ingress controllers that are not found by themselves.',
  ),
  grace: grace.meta(shared('grace', 'How long a rotation may take to reach every replica.')).optional(),
  timeout: duration(1, HOUR).optional().describe('The deadline for checking one cluster. The default is 30s.'),
  interval: duration(SECOND)
    .optional()
    .describe("The expected time between checks. The default is 5m; a cluster in an account has that account's."),
  strict: flag.optional().describe('A missing permission or route makes the cluster unknown, not merely not covered.'),
  hibernates: flag.optional().describe('The cluster is shut down at times on purpose.'),
  recordOnly: flag.optional().describe('Record findings and send no notices, as while a cluster is onboarded.'),
  extraCas: list(text(1024 * 1024), 64).describe("CAs to trust besides the kubeconfig's: files, or PEM text."),
  canary: canary.optional().describe('Prove that the scheduler works by creating a pod.'),
  kubeletMetrics: flag
    .optional()
    .describe('Show kubelets the credential, to see from their metrics that renewals fail.'),
  skip: list(choice(SKIPPABLE)).describe('What a check must not ask for.'),
  rules: fields(Object.fromEntries(RULE_IDS.map((id) => [id, rule(id)])))
    .meta(shared('rules', 'Turn rules off, or set their severity and thresholds.'))
    .nullish(),
};

export type WrittenSettings = z.output<z.ZodObject<typeof SETTINGS>>;
