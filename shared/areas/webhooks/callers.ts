import type { ConnectedContext } from '../../discover/context.ts';
import { listingEverywhere } from '../../discover/permissions.ts';
import { allOfKind, listTenantObjects, optsOut, type TenantList, type TenantObjects } from '../../discover/tenants.ts';
import type { Permission } from '../../kube/permission.ts';
import { type FieldPath, isIgnored, writeTime } from '../../kube/resources/fields.ts';
import {
  type ApiService,
  apiServiceSchema,
  unavailabilityOf,
  webhookConfigurationSchema,
} from '../../kube/resources/webhooks.ts';
import type { ProbeId } from '../../model/probe.ts';
import type { RuleId } from '../../model/rules.ts';
import { byText } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';
import { counterOf } from './call-metrics.ts';
import { type CalledAt, calledAt } from './called-at.ts';
import { definitionSchema, readDefinitions } from './definitions.ts';

/** An object that makes the apiserver call a server. */
export interface Caller extends CalledAt {
  kind: keyof typeof KINDS;
  name: string;
  annotations?: Record<string, string>;
  /** The latest moment at which its `caBundle` can have changed. */
  writtenAt?: Instant;
  /** The apiserver verifies nothing. */
  insecure?: boolean;
  /** Present if the apiserver counts its calls. `name` is for people. */
  counted?: { counter: string; name: string; failsOpen: boolean };
  unavailable?: ReturnType<typeof unavailabilityOf>;
}

const RULES: RuleId[] = ['certificate-untrusted', 'certificate-expired', 'rotation-not-reflected'];

const KINDS = {
  ValidatingWebhookConfiguration: { group: 'admissionregistration.k8s.io', finds: 'validating webhooks' },
  MutatingWebhookConfiguration: { group: 'admissionregistration.k8s.io', finds: 'mutating webhooks' },
  CustomResourceDefinition: { group: 'apiextensions.k8s.io', finds: 'conversion webhooks' },
  APIService: { group: 'apiregistration.k8s.io', finds: 'aggregated APIs' },
};

export const CALLER_PERMISSIONS: Permission[] = Object.entries(KINDS).map(([kind, { group, finds }]) =>
  listingEverywhere(group, `${kind.toLowerCase()}s`, {
    purpose: `find ${finds}, and the CAs that the apiserver trusts for them`,
    exposes: `the ${kind}s, which hold no private key`,
    rules: kind === 'APIService' ? [...RULES, 'client-rejected'] : RULES,
  }),
);

export interface Callers {
  /** In a fixed order. */
  callers: Caller[];
  /** Those whose object has opted out. */
  ignored: Caller[];
  /** Any of the lists can lead to any server, so all that is found depends on all of them. */
  dependsOn: ProbeId[];
}

export function listCallers(context: ConnectedContext): Promise<Callers> {
  return context.once('webhook-callers', () => readCallers(context));
}

async function readCallers(context: ConnectedContext): Promise<Callers> {
  const list = <T>(
    type: Caller['kind'],
    schema: TenantList<T>['schema'],
    read?: TenantList<T>['read'],
  ): Promise<TenantObjects<T>> =>
    listTenantObjects(context, {
      ...allOfKind(type, KINDS[type].group),
      area: 'webhooks',
      schema,
      rules: RULES,
      clusterScoped: true,
      // An admission webhook that has opted out can share its counter with one that has not.
      unfiltered: type.endsWith('WebhookConfiguration'),
      keepsIgnored: true,
      read,
    });
  const lists = await Promise.all([
    list('ValidatingWebhookConfiguration', webhookConfigurationSchema),
    list('MutatingWebhookConfiguration', webhookConfigurationSchema),
    list('CustomResourceDefinition', definitionSchema, (path) => readDefinitions(context, path)),
    list('APIService', apiServiceSchema),
  ]);
  const [validating, mutating, definitions, apiServices] = lists;
  for (const { metadata } of validating.items) optsOut(context, 'ValidatingWebhookConfiguration', metadata);
  for (const { metadata } of mutating.items) optsOut(context, 'MutatingWebhookConfiguration', metadata);
  for (const { metadata } of definitions.items) optsOut(context, 'CustomResourceDefinition', metadata);
  for (const { metadata } of apiServices.items) optsOut(context, 'APIService', metadata);
  const described = ({ managedFields, generation, ...metadata }: ApiService['metadata'], clientConfig: FieldPath) => {
    // Nothing records when a caBundle was removed. In an object that never changed, it is as old as its Service's name.
    const fields = generation === 1 ? ['caBundle', 'service'] : ['caBundle'];
    const paths = fields.map((name) => [...clientConfig, name]);
    return { ...metadata, writtenAt: writeTime(managedFields, paths, context.cluster.minor) };
  };
  const admission = (kind: Caller['kind'], type: 'validating' | 'admit', { items }: typeof validating): Caller[] =>
    items.flatMap(({ metadata, webhooks = [] }) =>
      webhooks.flatMap(({ name, clientConfig, failurePolicy, rules = [] }) => {
        const counted = {
          counter: counterOf(type, name),
          name: `the webhook ${name}`,
          failsOpen: failurePolicy === 'Ignore',
        };
        const object = { kind, ...described(metadata, ['webhooks', { name }, 'clientConfig']), counted };
        return callerOf(object, calledAt(clientConfig), rules.length > 0);
      }),
    );
  const all = [
    ...admission('ValidatingWebhookConfiguration', 'validating', validating),
    ...admission('MutatingWebhookConfiguration', 'admit', mutating),
    ...definitions.items.flatMap(({ metadata: { uid: _, ...metadata }, webhook, hasSeveralVersions }) => {
      const name = `the conversion webhook of ${metadata.name}`;
      const counted = { counter: counterOf('conversion', metadata.name), name, failsOpen: false };
      const object = { ...described(metadata, ['spec', 'conversion', 'webhook', 'clientConfig']), counted };
      return callerOf({ kind: 'CustomResourceDefinition', ...object }, webhook, hasSeveralVersions);
    }),
    ...apiServices.items.flatMap((item) => {
      const own = { insecure: item.spec.insecureSkipTLSVerify, unavailable: unavailabilityOf(item) };
      return callerOf({ kind: 'APIService', ...described(item.metadata, ['spec']), ...own }, calledAt(item.spec), true);
    }),
  ].sort((a, b) => byText(b.kind, a.kind) || byText(a.name, b.name));
  return {
    callers: all.filter((caller) => !isIgnored(caller)),
    ignored: all.filter(isIgnored),
    dependsOn: lists.flatMap((each) => each.dependsOn()),
  };
}

/** A webhook with no rule, or with one version to convert, is never called. Without a CA it is only a placeholder. */
function callerOf(object: Omit<Caller, keyof CalledAt>, at: CalledAt | undefined, isCalled: boolean): Caller[] {
  if (!at) return [];
  const counted = isCalled ? object.counted : undefined;
  return isCalled || at.cas.length > 0 ? [{ ...object, counted, ...at }] : [];
}
