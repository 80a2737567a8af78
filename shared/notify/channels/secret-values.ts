import { InputError } from '../../model/errors.ts';
import type { NotifyConfig, SecretValue } from '../../model/notify-config.ts';
import { withoutRepeats } from '../lists.ts';

/** `what` names a value that is given directly. No error holds the value. */
export function readSecretValue(
  given: SecretValue | undefined,
  env: NodeJS.ProcessEnv,
  what: string,
  expected: { test(text: string): boolean; description: string },
): string {
  const text = (typeof given === 'object' ? env[given.env] : given)?.trim();
  const source = typeof given === 'object' ? `the variable ${given.env}` : what;
  if (!text) throw new Error(`${source} is not set`);
  if (!expected.test(text)) throw new Error(`${source} is not ${expected.description}`);
  return text;
}

export function isCredentialHeader(name: string): boolean {
  return /auth|token|secret|key|password|cookie|signature|credential/i.test(name);
}

/** The names of the variables that hold webhooks' URLs, routing keys and headers. */
export function webhookVariables({ webhooks }: Pick<NotifyConfig, 'webhooks'>): string[] {
  const values = webhooks.flatMap(({ url, routingKey, headers = {} }) => [url, routingKey, ...Object.values(headers)]);
  return withoutRepeats(values.flatMap((value) => (typeof value === 'object' ? value.env : [])));
}

/** A stack's settings are stored with its code, where anyone who may read the function can see them. */
export function refuseInlineSecrets({ webhooks }: Pick<NotifyConfig, 'webhooks'>): void {
  for (const [index, { routingKey, headers = {} }] of webhooks.entries()) {
    const header = Object.keys(headers).find((name) => isCredentialHeader(name) && typeof headers[name] === 'string');
    const what = typeof routingKey === 'string' ? 'routingKey' : header && `header ${header}`;
    if (what) {
      throw new InputError(
        `The ${what} of webhook ${index + 1} would be stored with the stack's code. ` +
          'Write { env: NAME } in its place, and put the value in the secret webhooks/rotawatch/NAME.',
      );
    }
  }
}
