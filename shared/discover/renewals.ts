import {
  conditionOf,
  requestedBy,
  revisionOf,
  type StatusCondition,
  secretStateOf,
} from '../kube/resources/cert-manager.ts';
import { type NamedService, serviceCaErrorOf } from '../kube/resources/named-services.ts';
import { type ObjectKey, qualifiedName } from '../kube/resources/secrets.ts';
import { command, type Remedy } from '../model/remedy.ts';
import { type CertManagerRenewer, isFirstIssuance, type Renewer, type SecretState } from '../model/renewer.ts';
import { clip, distinct } from '../model/text.ts';
import { MINUTE } from '../model/time.ts';
import { type CertManager, type Managed, readCertManager } from './cert-manager.ts';
import { type ConnectedContext, clocksOf } from './context.ts';
import { chainIn } from './stored.ts';
import { optOutProbe } from './tenants.ts';

type Use = Pick<CertManagerRenewer, 'inUse' | 'dependsOn'>;

/** Who renews a Secret. `dependsOn` has the probes that show whether it is in use. */
export async function renewerOf(context: ConnectedContext, secret: ObjectKey, use: Use): Promise<Renewer> {
  return renewerIn(context, await readCertManager(context), secret, use);
}

export function renewerIn(
  context: ConnectedContext,
  { bySecret, certificateProbes }: CertManager,
  secret: ObjectKey,
  { inUse, dependsOn }: Use,
): Renewer {
  const managed = bySecret.get(qualifiedName(secret));
  const status = managed?.certificate.status;
  if (!managed || !status) return { kind: 'unknown' };
  const { certificate } = managed;
  const state = secretStateOf(certificate);
  const [issuing, failure] = [issuanceOf(context, managed), failureOf(managed, state)];
  if (state === 'never-issued' && !issuing && !failure) return { kind: 'unknown' };
  const { notBefore, notAfter, renewalTime } = status;
  const renewalIsOff = certificate.spec.renewal?.policy === 'Disabled';
  return {
    kind: 'cert-manager',
    secret: qualifiedName(secret),
    certificate: { namespace: secret.namespace, name: certificate.metadata.name },
    inUse,
    notBefore,
    notAfter,
    dueAt: renewalIsOff ? undefined : renewalTime,
    renewalIsOff,
    state,
    issuing,
    failure,
    reason: reasonOf(managed) ?? (failure ? 'it gives no reason' : undefined),
    asksFor: requestedBy(certificate),
    remedy: certManagerRemedy(managed),
    dependsOn: distinct([
      ...dependsOn,
      optOutProbe('Certificate', certificate.metadata),
      ...certificateProbes(secret.namespace),
    ]),
  };
}

function issuanceOf(context: ConnectedContext, managed: Managed): CertManagerRenewer['issuing'] {
  const issuing = conditionOf(managed.certificate, 'Issuing');
  if (issuing?.status === 'True') return { since: issuing.lastTransitionTime };
  return datesAreBehind(context, managed) ? {} : undefined;
}

/** cert-manager ends a successful issuance by removing `Issuing`, or by setting it to False with this reason. */
function hasSucceeded(issuing: StatusCondition | undefined): boolean {
  return issuing?.status === 'False' && issuing.reason === 'Issued';
}

function failureOf({ certificate }: Managed, state: SecretState): CertManagerRenewer['failure'] {
  const { lastFailureTime, failedIssuanceAttempts } = certificate.status ?? {};
  const issuing = conditionOf(certificate, 'Issuing');
  const hasFailed = lastFailureTime || failedIssuanceAttempts || issuing?.status === 'False';
  if (!hasFailed || hasSucceeded(issuing)) return undefined;
  // Each new attempt starts the clocks of the status again.
  const at = isFirstIssuance(state) ? certificate.metadata.creationTimestamp : lastFailureTime;
  return { at, attempts: failedIssuanceAttempts ?? 1 };
}

/** Dates that differ from the request's for longer are those of a Secret that was replaced by hand. */
const TIME_TO_UPDATE_DATES = 2 * MINUTE;

/** One controller ends `Issuing` and raises the revision. Another then reads the new dates from the Secret. */
function datesAreBehind(context: ConnectedContext, { certificate: { status }, requests }: Managed): boolean {
  const latest = requests.find((request) => revisionOf(request) === status?.revision);
  const signedAt = (latest && conditionOf(latest, 'Ready')?.lastTransitionTime) ?? 0;
  const { now, offset } = clocksOf(context);
  if (now + offset - signedAt > TIME_TO_UPDATE_DATES) return false;
  const [leaf] = chainIn(Buffer.from(latest?.status?.certificate ?? '', 'base64')) ?? [];
  return leaf !== undefined && leaf.notBefore > (status?.notBefore ?? 0);
}

/** The request for the next revision has the issuer's own words. The Certificate has cert-manager's. */
function reasonOf({ certificate, requests }: Managed): string | undefined {
  const next = requests.find((request) => revisionOf(request) === (certificate.status?.revision ?? 0) + 1);
  const unready = [next && conditionOf(next, 'Ready'), conditionOf(certificate, 'Ready')].map((condition) =>
    condition?.status === 'False' ? condition : undefined,
  );
  const denial = next && conditionOf(next, 'Denied');
  const isUnapproved = next && !denial && !conditionOf(next, 'Approved') && !conditionOf(next, 'Ready');
  if (isUnapproved) return `its request ${next.metadata.name} has not been approved`;
  const issuing = conditionOf(certificate, 'Issuing');
  const withMessage = [denial, unready[0], hasSucceeded(issuing) ? undefined : issuing, unready[1]].find(
    (each) => each?.message,
  );
  return (
    withMessage?.message &&
    `${withMessage.message}${withMessage.reason ? ` (${withMessage.reason})` : ''}`.replace('. (', ' (')
  );
}

export function certManagerRemedy({ certificate: { metadata } }: Managed): Remedy {
  const { namespace, name } = metadata;
  return [
    'See what keeps cert-manager from renewing it. If it shows no attempt, check that cert-manager is running.',
    command`kubectl -n ${namespace} describe certificates.cert-manager.io ${name}`,
    'After a failure it waits an hour or more. Once the cause is repaired, make it try at once:',
    command`cmctl renew -n ${namespace} ${name}`,
  ];
}

/**
 * After ten errors the service CA gives a Service up until their annotations are removed. The Secret goes first: it is
 * often the cause, and would use up the next ten tries at once.
 */
export function serviceCaRemedy(service: NamedService, secret: string): Remedy {
  const { namespace, name, annotations = {} } = service.metadata;
  const deletion = command`oc -n ${namespace} delete secret ${secret} --ignore-not-found`;
  const errors = SERVICE_CA_ERRORS.filter((key) => Object.hasOwn(annotations, key));
  if (errors.length === 0)
    return ['Delete the Secret, which the service CA then issues anew, and see that the pods load it:', deletion];
  const error = clip(serviceCaErrorOf(service) ?? 'an error', 300).replace(/\s+/g, ' ');
  return [
    `The service CA reports: ${error}. Delete the Secret, and then the Service's error annotations, with which it stops trying. See that the pods load the new Secret:`,
    deletion,
    command`oc -n ${namespace} annotate service ${name} ${SERVICE_CA_ERRORS.map((key) => `${key}-`)}`,
  ];
}

const SERVICE_CA_ERRORS = ['alpha', 'beta'].flatMap((stage) =>
  ['error', 'error-num'].map((key) => `service.${stage}.openshift.io/serving-cert-generation-${key}`),
);
