import { type Permission, TIERS, type Tier } from '../../kube/permission.ts';
import { listed, printable } from '../../model/text.ts';
import { wrap } from '../../report/terminal/width.ts';
import { type Grant, OWN_LABEL, SERVICE_ACCOUNT } from './grant.ts';
import type { ExistingRule } from './kept-rules.ts';
import { scalar } from './scalar.ts';

const RBAC = 'rbac.authorization.k8s.io';
const WIDTH = 80;

const HOW_TO_GET: Partial<Record<Tier, string>> = {
  secrets: 'serving Secrets',
  'client-secrets': '--client-secrets',
  'port-forward': '--port-forward',
  canary: '--canary',
  'trust-bundles': '--trust-bundles',
  'secrets-in': '--secrets-in NAMESPACE',
  'routes-in': '--routes-in NAMESPACE',
  'port-forward-in': '--port-forward-in NAMESPACE',
};

function comment(text: string, indent = ''): string[] {
  return wrap(printable(text), WIDTH - indent.length - 2).map((line) => `${indent}# ${line}`);
}

function explanation({ purpose, exposes, rules }: Permission): string[] {
  return [`To ${purpose}.`, `Exposes ${exposes}.`, ...(rules.length > 0 ? [`Enables ${listed(rules)}.`] : [])];
}

function header({ profile, group, permissions, withheld, kept, warnings }: Grant): string[] {
  const who = group ? `the group ${group}` : `the service account ${SERVICE_ACCOUNT.namespace}/${SERVICE_ACCOUNT.name}`;
  const changes = [
    profile === 'openshift' && permissions.some(({ tier }) => tier === 'secrets') && 'adding a named certificate',
    permissions.some(({ tier, names }) => tier === 'port-forward' && names) && 'replacing a control-plane node',
    'naming a Secret in an endpoint',
  ].filter((change) => change !== false);
  const paragraphs = [
    `What rotawatch needs on a cluster of the profile ${profile}, for ${who}. Apply it with: kubectl apply -f -`,
    `Objects are granted by name, so run it again, with the same options, after ${changes.join(', or ')}. Applying a new file removes the permissions that are not in it, unless you made it with --add.`,
    ...warnings.map((warning) => `NOTE: ${warning}`),
    ...TIERS.flatMap((tier) => {
      const first = withheld.findLast((each) => each.tier === tier);
      return first && HOW_TO_GET[tier]
        ? `${kept.length > 0 ? 'Not added' : 'Not granted'}: ${HOW_TO_GET[tier]}. ${explanation(first).join(' ')}`
        : [];
    }),
  ];
  return paragraphs.flatMap((text, index) => [...(index ? ['#'] : []), ...comment(text)]);
}

function object(kind: string, name: string, namespace?: string, labels: string[] = []): string[] {
  return [
    `apiVersion: ${kind.includes('Role') ? `${RBAC}/v1` : 'v1'}`,
    `kind: ${kind}`,
    'metadata:',
    `  name: ${scalar(name)}`,
    ...(namespace === undefined ? [] : [`  namespace: ${scalar(namespace)}`]),
    '  labels:',
    ...[OWN_LABEL.join(': '), ...labels].map((label) => `    ${label}`),
  ];
}

function rule(permission: Permission): string[] {
  const { group, resource, verbs, names } = permission;
  return [
    ...explanation(permission).flatMap((sentence) => comment(sentence, '  ')),
    ...(group === undefined
      ? [`  - nonResourceURLs: [${resource}]`]
      : [`  - apiGroups: [${scalar(group)}]`, `    resources: [${resource}]`]),
    `    verbs: [${verbs.join(', ')}]`,
    ...(names ? ['    resourceNames:', ...names.map((name) => `      - ${scalar(name)}`)] : []),
  ];
}

function keptRule({ rule }: ExistingRule): string[] {
  const fields = Object.entries(rule).flatMap(([key, words]) =>
    words ? `${key}: [${words.map(scalar).join(', ')}]` : [],
  );
  return ['  # Kept from the role as it was.', ...fields.map((line, index) => `  ${index ? ' ' : '-'} ${line}`)];
}

function roleAndBinding({ name, group, permissions, kept }: Grant, namespace: string | undefined): string[][] {
  const kind = namespace === undefined ? 'ClusterRole' : 'Role';
  const isHere = (each: { namespace?: string }): boolean => each.namespace === namespace;
  const rules = [...permissions.filter(isHere).flatMap(rule), ...kept.filter(isHere).flatMap(keptRule)];
  const subject = group
    ? [`apiGroup: ${RBAC}`, 'kind: Group', `name: ${scalar(group)}`]
    : ['kind: ServiceAccount', `name: ${SERVICE_ACCOUNT.name}`, `namespace: ${SERVICE_ACCOUNT.namespace}`];
  const none = ['# Empty, to take back what an earlier run may have granted here.', 'rules: []'];
  return [
    [...object(kind, name, namespace), ...(rules.length > 0 ? ['rules:', ...rules] : none)],
    [
      ...object(`${kind}Binding`, name, namespace),
      ...['roleRef:', `  apiGroup: ${RBAC}`, `  kind: ${kind}`, `  name: ${name}`],
      ...['subjects:', ...subject.map((line, index) => `  ${index ? ' ' : '-'} ${line}`)],
    ],
  ];
}

/** YAML for `kubectl apply -f -`, with the reasons as comments. */
export function renderManifest(grant: Grant): string {
  const { group, canaryNamespace, permissions, kept, emptied } = grant;
  const own = new Set([...(group ? [] : [SERVICE_ACCOUNT.namespace]), ...(canaryNamespace ? [canaryNamespace] : [])]);
  const namespaces = new Set([undefined, ...[...permissions, ...kept].map(({ namespace }) => namespace), ...emptied]);
  const account = object('ServiceAccount', SERVICE_ACCOUNT.name, SERVICE_ACCOUNT.namespace);
  const documents = [
    ...[...own].map((name) => object('Namespace', name, undefined, ['pod-security.kubernetes.io/enforce: restricted'])),
    ...(group ? [] : [[...account, 'automountServiceAccountToken: false']]),
    ...[...namespaces].flatMap((namespace) => roleAndBinding(grant, namespace)),
  ];
  return `${[header(grant), ...documents].map((lines) => lines.join('\n')).join('\n---\n')}\n`;
}
