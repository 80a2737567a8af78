import { ACCOUNT } from '../../lab/moto.ts';

const PATHS = ['slack', 'pagerduty', 'alertmanager', 'json/down', 'json/picky', 'json/tenants'];

/** The configuration of the fixtures in `format-2-delivery`. Its URLs are variables, so its ids hold at any port. */
export function upgradeReceivers(url: string) {
  const hook = (path: string, more = {}) => ({ format: path.split('/')[0], url: { env: path }, ...more });
  const tenant = (token: string, team: string) =>
    hook('json/tenants', { headers: { Authorization: token }, labels: { team } });
  const webhooks = [
    hook('slack'),
    hook('pagerduty', { routingKey: '0123456789abcdef0123456789abcdef' }),
    hook('alertmanager'),
    hook('json/down'),
    hook('json/picky'),
    tenant('first', 'open'),
    tenant('second', 'ended'),
  ];
  const env = Object.fromEntries(PATHS.map((path) => [path, `${url}/${path}`]));
  return { webhooks, options: { env, securityHub: { account: ACCOUNT, region: 'us-east-1' } } };
}
