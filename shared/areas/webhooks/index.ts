import type { AreaDefinition } from '../area.ts';
import { injectedBundles } from './bundles.ts';
import { webhooks } from './discover.ts';
import { webhookBundleExpired, webhookBundleOverdue } from './rules/ca-bundles.ts';
import { apiExpired, apiUntrusted, frontProxyRejected } from './rules/unavailable-apis.ts';

export const webhooksArea: AreaDefinition = {
  name: 'webhooks',
  discoverers: [webhooks, injectedBundles],
  rules: [apiExpired, apiUntrusted, frontProxyRejected, webhookBundleExpired, webhookBundleOverdue],
};
