import { webhookSecret } from '../aws/names.ts';
import { relayExchange } from '../aws/relay.ts';
import { readSource } from '../aws/source-cache.ts';
import { messageOf } from '../model/errors.ts';
import type { NotifyConfig } from '../model/notify-config.ts';
import { SECOND } from '../model/time.ts';
import { type Channel, channelsFor } from '../notify/channels/index.ts';
import { webhookVariables } from '../notify/channels/secret-values.ts';

export { webhookVariables };

/** Where one stack's messages go. `email` has the subscriptions of its topic. */
export interface NotifyTargets extends NotifyConfig {
  stack: string;
  account: string;
  region: string;
  table: string;
  securityHub?: boolean;
}

/**
 * A stack's channels. A function's environment is no place for a secret, so a webhook's variable is a secret
 * of that name. One that cannot be read fails only its own channel, and is tried again at the next call.
 */
export function stackChannels(targets: NotifyTargets): { channels: Channel[]; readSecrets(): Promise<string[]> } {
  const env: NodeJS.ProcessEnv = {};
  const { table, account, region } = targets;
  return {
    channels: channelsFor(targets, {
      env,
      store: { table, region },
      exchangeIn: (network) => relayExchange(targets, network),
      securityHub: targets.securityHub ? { account, region } : undefined,
    }),
    async readSecrets() {
      const problems: string[] = [];
      const read = async (name: string): Promise<void> => {
        const source = { type: 'secretsManager' as const, id: webhookSecret(name) };
        env[name] = String(await readSource(source, AbortSignal.timeout(5 * SECOND)));
      };
      await Promise.all(webhookVariables(targets).map((name) => read(name).catch((e) => problems.push(messageOf(e)))));
      return problems;
    },
  };
}
