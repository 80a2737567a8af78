import { printable } from '../model/text.ts';
import { SCHEMA_FILE } from './json-schema.ts';
import { LONGEST_NAME } from './schema.ts';

export interface StarterContext {
  name: string;
  server: string;
  /** Why it cannot be checked as it is. Its entry is then commented out. */
  problem?: string;
}

export function clusterNameFor(context: string, taken: ReadonlySet<string>): string {
  const base = [...context.trim()].slice(0, LONGEST_NAME / 2 - 8).join('') || 'cluster';
  let name = base;
  for (let number = 2; taken.has(name); number++) name = `${base}-${number}`;
  return name;
}

export const idLines = (id: string): string =>
  `# Stored findings and history belong to this id. Keep it if the file moves, and change it in a copy.\nid: ${yamlText(id)}`;

export const COVER_LINES = `# Besides the control plane, each area that the credential may list is checked. To choose, name some of
# nodes, etcd, webhooks, ingress, workloads, mesh and balancers, or none.
# cover: auto

# An area or a component that never answers makes its cluster unknown. kubeadm binds these two to loopback:
# allow port-forward with "rotawatch rbac --add --port-forward", or do without them.
# accept:
#   - { component: [kube-scheduler, kube-controller-manager], reason: bound to loopback }`;

/** A commented rotawatch.yaml with one cluster for each context. */
export function starterConfig(id: string, contexts: StarterContext[], kubeconfig: string | undefined): string {
  const taken = new Set<string>();
  const clusters = contexts.flatMap(({ name: context, server, problem }) => {
    const name = clusterNameFor(context, taken);
    taken.add(name);
    const entry = [
      `- name: ${yamlText(name)}`,
      ...(kubeconfig ? [`  kubeconfig: ${yamlText(kubeconfig)}`] : []),
      `  context: ${yamlText(context)}`,
    ];
    const lines = problem
      ? [`Left out: ${printable(problem)}`, ...entry].map((line) => `# ${line}`)
      : [`# ${printable(server)}`, ...entry];
    return [...lines.map((line) => `  ${line}`), ''];
  });
  return `# yaml-language-server: $schema=./${SCHEMA_FILE}
# Check these clusters with "rotawatch check --config" and the name of this file. Paths are relative to this file.

${idLines(id)}

${COVER_LINES}

# One cluster for each context. Remove those that you do not want watched, and rename the rest now:
# a cluster's history is kept under its name.
clusters:
${clusters.join('\n')}
  # A cluster can also have labels, certificates of your own, and any of the settings below:
  #   labels: { team: platform }
  #   endpoints:
  #     - name: public-api
  #       component: kube-apiserver
  #       secret: openshift-config/api-cert
  #       serverName: api.example.com
  #       addresses: [192.0.2.11:6443, 192.0.2.12:6443]

# How long a rotation may take to reach every replica before a finding fires.
# grace: { reload: 10m, rollout: 45m }

# The deadline for checking one cluster.
# timeout: 30s

# Turn a rule off, or change its severity or thresholds.
# rules:
#   csr-pending: off
#   renewal-overdue: { severity: critical, lifeUsed: 90% }

# Where notices go. Without this, findings are only printed and recorded.
# notify:
#   sns: arn:aws:sns:us-east-1:111122223333:alerts
#   webhooks:
#     - { format: slack, url: { env: SLACK_WEBHOOK_URL } }

# Weekly windows in which no notice is sent.
# maintenance:
#   - { name: patching, days: [sat], start: "22:00", duration: 4h, timeZone: Europe/Berlin }
`;
}

/** One line that every YAML reader takes as this text, and that is safe to show in a terminal. */
export function yamlText(text: string): string {
  if (/^[a-z][\w./@-]*$/i.test(text) && !/^(y|n|yes|no|on|off|true|false|null)$/i.test(text)) return text;
  return JSON.stringify(text).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\ufffe\uffff]/gu, (character) =>
    character.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}
