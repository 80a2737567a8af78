import { uniq } from 'es-toolkit/array/uniq';
import type { NotifyConfig, SecretValue } from '../../model/notify-config.ts';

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

/** The names of the variables that hold webhooks' URLs, routing keys and headers. */
export function webhookVariables({ webhooks }: Pick<NotifyConfig, 'webhooks'>): string[] {
  const values = webhooks.flatMap(({ url, routingKey, headers = {} }) => [url, routingKey, ...Object.values(headers)]);
  return uniq(values.flatMap((value) => (typeof value === 'object' ? value.env : [])));
}
