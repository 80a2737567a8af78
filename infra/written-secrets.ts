import type { NotifyConfig, Webhook } from '../shared/model/notify-config.ts';
import {
  cleartextRefusal,
  hasUserOrPassword,
  secretsOf,
  type WebhookSecret,
  writtenUrlOf,
} from '../shared/notify/webhook-secrets.ts';

/** A stack's settings are stored with its code, where anyone who may read the function can see them. */
export function* secretProblems({ webhooks, runbookUrl = '' }: NotifyConfig): Generator<string> {
  for (const [index, webhook] of webhooks.entries()) {
    for (const { key, name } of writtenSecretsOf(webhook)) {
      yield `webhook ${index + 1}: ${name} would be stored with the stack's code. ` +
        `Write { env: NAME } in its place under \`${key}\`, and put the whole value in the secret webhooks/rotawatch/NAME.`;
    }
    // A program can give a configuration that the schema has not seen.
    const refusal = cleartextRefusal(webhook);
    if (refusal) yield `webhook ${index + 1}: ${refusal}.`;
  }
  if (URL.canParse(runbookUrl) && hasUserOrPassword(new URL(runbookUrl))) {
    yield "the user or password in `runbookUrl` would be stored with the stack's code, and shown in each alert. Remove it.";
  }
}

function writtenSecretsOf(webhook: Webhook): Pick<WebhookSecret, 'key' | 'name'>[] {
  const written = secretsOf(webhook, writtenUrlOf(webhook)).filter(({ isInVariable }) => !isInVariable);
  if (webhook.format !== 'slack' || typeof webhook.url !== 'string') return written;
  // In this format the URL is the credential, whatever it looks like.
  return [{ key: 'url', name: 'the Slack URL' }, ...written.filter(({ key }) => key !== 'url')];
}
