import { messageOf } from '../model/errors.ts';
import { clip } from '../model/text.ts';
import { ProbeError, probeError } from '../net/failure.ts';

interface SdkError {
  name?: string;
  code?: string;
  $fault?: string;
  $metadata?: { httpStatusCode?: number };
}

const DENIED = ['AccessDenied', 'AccessDeniedException'];
const BAD_CREDENTIALS = [
  'ExpiredToken',
  'ExpiredTokenException',
  'InvalidClientTokenId',
  'UnrecognizedClientException',
  'SignatureDoesNotMatch',
  'InvalidSignatureException',
];
const NOT_FOUND = ['ResourceNotFoundException', 'InvalidArnException', 'LoadBalancerNotFoundException'];
const THROTTLED = ['Throttling', 'ThrottlingException', 'TooManyRequestsException', 'RequestLimitExceeded'];

export function isThrottling(error: unknown): boolean {
  const { name = '', $metadata } = error as SdkError;
  return THROTTLED.includes(name) || $metadata?.httpStatusCode === 429;
}

/** A fault of AWS's own, or a kept connection that was closed meanwhile. */
export function isTransient(error: unknown): boolean {
  const { $metadata } = error as SdkError;
  return ($metadata?.httpStatusCode ?? 0) >= 500 || probeError(error).details.reset === true;
}

export function noRouteTo(action: string): ProbeError {
  const cause = `AWS did not answer ${action}. From a VPC this needs a NAT gateway or an endpoint for the service`;
  return new ProbeError('no-route', cause);
}

/** What the SDK's error means for a check. `action` is as IAM names it. */
export function readFailure(action: string, error: unknown): ProbeError {
  if (error instanceof ProbeError) return error;
  const { name = '', $fault } = error as SdkError;
  if (DENIED.includes(name)) return new ProbeError('forbidden', `AWS does not allow rotawatch ${action}`);
  if (BAD_CREDENTIALS.includes(name)) {
    return new ProbeError('forbidden', `AWS refused the credentials for ${action} (${name})`);
  }
  if (name === 'CredentialsProviderError') {
    return new ProbeError('forbidden', `no AWS credentials were found for ${action}`);
  }
  if (NOT_FOUND.includes(name)) return new ProbeError('absent', `${action} found no such thing in AWS`);
  if (isThrottling(error)) return new ProbeError('broken', `AWS throttled ${action}`);
  // The SDK also calls a connection that was reset a TimeoutError.
  const { kind, details } = probeError(error);
  if (kind === 'no-route' || (name === 'TimeoutError' && !details.reset)) return noRouteTo(action);
  return new ProbeError('broken', `${action} failed: ${$fault ? name : clip(messageOf(error), 200)}`);
}
