import { DAY, HOUR, MINUTE } from '../../../shared/model/time.ts';
import {
  facts,
  finding,
  GRACE,
  held,
  NEW,
  NOW,
  OLD,
  openFinding,
  record,
  reflected,
  rotation,
  row,
  status,
  view,
} from './records.ts';

export const FINISHED = ['orchestrator', 'reservations', 'keycloak', 'collector', 'prometheus'];
export const PODS = ['7x2kq', '7x2kr', 'b9w4z'].map((end) => `external-secrets-webhook-6d4cf56db6-${end}`);
export const EXPIRED = 'payments-production/settlement-reconciliation-api-tls';
export const STALE = 'external-secrets/external-secrets-webhook-tls';

const about = (certificate) => {
  const [namespace] = certificate.split('/');
  return { certificate, component: certificate.replace(/-tls$/, ''), area: 'workloads', namespace };
};
const of = (certificate, ...events) => events.flat().map((event) => ({ ...event, ...about(certificate) }));
const start = (certificate, pods) =>
  of(certificate, rotation(undefined, OLD, NOW - 30 * DAY), held(pods, undefined, OLD));

function certificateOf(name, replicas, serving) {
  const [base] = view('', { expected: NEW, serving, replicas }).certificates;
  const host = `${name.split('/').toReversed().join('.')}.svc.cluster.local`;
  const leaves = [NEW, OLD].map((ref) => ({
    ...facts(ref),
    subject: `CN=${host}`,
    issuer: 'CN=Example Corp Platform Issuing CA G2,OU=Infrastructure,O=Example',
    names: [host, 'autocomplete.suggestions.internal.production.example.test'],
    keyType: 'ECDSA P-256',
  }));
  const negotiated = [
    { protocol: 'TLSv1.2', cipher: 'TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256', keyExchange: 'x25519' },
  ];
  const served = base.served.map((one) => ({ ...one, negotiated }));
  return { ...base, ...about(name), name, source: name, leaves, served, renewer: { kind: 'cert-manager', name } };
}

/**
 * Five incidents that new pods ended, and then a stale webhook with these pods. Its findings are stored with the mildest
 * first: one that is pending, one silenced, the webhook's warning, and an expiry.
 */
export function messy(name, { pods = PODS, ...more } = {}) {
  const finished = FINISHED.map((app, index) => {
    const [certificate, at] = [`checkout/${app}-service-tls`, NOW - (10 - index) * DAY];
    const [before, after] = ['aaaaa', 'bbbbb'].map((end) => [`${app}-service-6d4cf56db6-${end}`]);
    const rows = [
      row(at, of(certificate, rotation(OLD, NEW, at))),
      row(at + 15 * MINUTE, of(certificate, finding('firing', at, { id: app }))),
      row(
        at + HOUR,
        of(certificate, held(before, OLD, undefined), held(after, undefined, NEW)),
        of(certificate, reflected(NEW, at + HOUR, at + HOUR, at + GRACE), finding('resolved', at, { id: app })),
      ),
    ];
    return { first: start(certificate, before), rows, result: certificateOf(certificate, after, [NEW]) };
  });
  const at = NOW - HOUR;
  const rows = [
    {
      at: NOW - 30 * DAY,
      events: [...finished.flatMap(({ first }) => first), ...start(STALE, pods), status('compliant')],
    },
    ...finished.flatMap((one) => one.rows),
    row(at, of(STALE, rotation(OLD, NEW, at), held(pods.slice(0, 1), OLD, NEW))),
    row(at + 15 * MINUTE, of(STALE, finding('firing', at)), status('violation')),
  ];
  const open = (state, certificate, rest) =>
    openFinding(state, at, { ...about(certificate), id: certificate, group: certificate, replicas: [], ...rest });
  const findings = [
    open('pending', 'data/minio-tls', { rule: 'certificate-untrusted' }),
    open('firing', 'identity/ldap-tls', { rule: 'certificate-expired', silencedBy: 's1' }),
    open('firing', STALE, { id: 'f1', severity: 'warning', replicas: pods.slice(1) }),
    open('firing', EXPIRED, { rule: 'certificate-expired', remedy: ['Repair the issuer.'] }),
  ];
  const serving = pods.map((_, index) => (index ? OLD : NEW));
  const certificates = [...finished.map(({ result }) => result), certificateOf(STALE, pods, serving)];
  return record(view(name, { status: 'violation', certificates, findings, ...more }), rows);
}
