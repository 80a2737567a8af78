import type { AreaDefinition } from '../area.ts';
import { injectedBundles } from './bundles.ts';
import { webhooks } from './discover.ts';
import { webhookBundleExpired, webhookBundleOverdue } from './rules/ca-bundles.ts';
import { aggregatedApiRefused, frontProxyRejected } from './rules/unavailable-apis.ts';
import { webhookFailing } from './rules/webhook-failing.ts';

export const webhooksArea: AreaDefinition = {
  name: 'webhooks',
  discoverers: [webhooks, injectedBundles],
  rules: [aggregatedApiRefused, frontProxyRejected, webhookBundleExpired, webhookBundleOverdue, webhookFailing],
};
