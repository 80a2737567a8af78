import { readFileSync } from 'node:fs';
import type { Json } from './api.ts';
import type { Site } from './site.ts';

export const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  rules: [
    { level: 'None', users: ['system:apiserver'] },
    // This stage is logged before the reply is sent, so a finished request is never missing.
    { level: 'Metadata', omitStages: ['ResponseStarted', 'ResponseComplete'] },
  ],
};

/** An audit event for each request that any apiserver has received. */
export function auditLog({ settings, replicas }: Site): Json[] {
  if (!settings.audit) throw new Error('Start the lab with `audit: true`.');
  const apiservers = replicas.filter(({ component }) => component === 'kube-apiserver');
  const wholeLines = apiservers.flatMap(({ auditFile }) => readFileSync(auditFile, 'utf8').split('\n').slice(0, -1));
  return wholeLines.map((line) => JSON.parse(line));
}
