import type { Labels } from '../../model/cluster.ts';
import type { Finding } from '../../model/finding.ts';
import { remedyText } from '../../model/remedy-text.ts';
import { clip } from '../../model/text.ts';
import type { Instant } from '../../model/time.ts';

const OCSF_VERSION = '1.2.0';
/** Half of what an OCSF string holds, since a character can take two units. */
const LONGEST_TEXT = 32_000;

/** Each is an id of the schema with its caption. */
const SEVERITIES = { critical: [5, 'Critical'], warning: [3, 'Medium'], pending: [1, 'Informational'] } as const;
const COMPLIANCE = { firing: [3, 'Fail'], pending: [2, 'Warning'], unknown: [0, 'Unknown'] } as const;
const STATUSES = { open: [1, 'New'], silenced: [3, 'Suppressed'] } as const;

/** One open finding as an OCSF Compliance Finding. A check reports it anew each time, so its activity is Update. */
export function ocsfFinding(finding: Finding, cluster: { name: string; labels: Labels }, checkedAt: Instant): object {
  const { id, rule, state, area, namespace, component, certificate, replicas, evidence, silencedBy } = finding;
  const [severity_id, severity] = SEVERITIES[state === 'firing' ? finding.severity : state];
  const [status_id, status] = STATUSES[silencedBy ? 'silenced' : 'open'];
  const [complianceId, compliance] = COMPLIANCE[rule === 'not-observable' ? 'unknown' : state];
  const summary = clip(finding.summary, LONGEST_TEXT);
  return {
    category_uid: 2,
    category_name: 'Findings',
    class_uid: 2003,
    class_name: 'Compliance Finding',
    activity_id: 2,
    activity_name: 'Update',
    type_uid: 200302,
    type_name: 'Compliance Finding: Update',
    time: checkedAt,
    severity_id,
    severity,
    status_id,
    status,
    message: summary,
    metadata: { version: OCSF_VERSION, product: { name: 'rotawatch', vendor_name: 'rotawatch' } },
    finding_info: {
      uid: id,
      title: `${rule} on ${cluster.name}: ${certificate ?? component}`,
      desc: summary,
      types: ['Certificate Rotation'],
      analytic: { type_id: 1, type: 'Rule', name: rule },
      first_seen_time: finding.since,
      last_seen_time: checkedAt,
    },
    compliance: { standards: ['rotawatch'], control: rule, status_id: complianceId, status: compliance },
    ...(finding.remedy.length > 0 && { remediation: { desc: clip(remedyText(finding.remedy), LONGEST_TEXT) } }),
    resource: {
      type: 'Kubernetes cluster',
      name: cluster.name,
      namespace,
      labels: Object.entries(cluster.labels).map((pair) => pair.join('=')),
    },
    unmapped: { area, component, certificate, replicas, evidence, deadline: finding.deadline, silencedBy },
  };
}
