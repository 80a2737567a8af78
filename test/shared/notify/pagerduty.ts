import type { Received } from './receiver.ts';

export const ROUTING_KEY = 'SECRET0123456789abcdef0123456789';

/**
 * Keeps the rules of Events API v2, for a service whose urgency follows the severity. The trigger that opens an alert
 * sets its urgency, and only a high one pages. A further trigger is only logged.
 */
export function pagerDutyService() {
  const open = new Map();
  /** The key of each alert that paged, in order. */
  const pages: string[] = [];
  function answer({ body }: Received) {
    const { routing_key: key, event_action: action, dedup_key: id, payload, links } = JSON.parse(body);
    if (key !== ROUTING_KEY) return { status: 400, body: 'Invalid routing key' };
    const isValid =
      payload?.summary.length <= 1024 && payload.source && /^(critical|error|warning|info)$/.test(payload.severity);
    if (id.length > 255 || (action === 'trigger' ? !isValid : action !== 'resolve')) return 400;
    if (action === 'resolve') open.delete(id);
    else if (!open.has(id)) {
      const urgency = ['critical', 'error'].includes(payload.severity) ? 'high' : 'low';
      open.set(id, { ...payload, links, urgency });
      if (urgency === 'high') pages.push(id);
    }
    return 202;
  }
  return { open, pages, answer };
}
