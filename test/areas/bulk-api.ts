import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from '../lab/api.ts';
import { type Handler, startProxy } from '../lab/faults/proxy.ts';
import { passRequests } from '../lab/faults/upstream.ts';
import type { Lab } from '../lab/index.ts';
import { base64 } from '../lab/kubeconfig.ts';
import { createCa, issue } from '../lab/pki.ts';

const keyOf = ({ metadata }: Json): string => `${metadata.namespace ?? ''}/${metadata.name}`;

/** Answers as an apiserver does: in the order of etcd's keys, by `limit`, `continue` and `fieldSelector`. */
function pagesOf(objects: readonly Json[], sent: string[]): Handler {
  const sorted = objects.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  return (request, response) => {
    const query = new URLSearchParams(request.url.split('?')[1]);
    const terms = (query.get('fieldSelector')?.split(',') ?? []).map((term) => /^metadata\.(\w+)(!?)=(.*)$/.exec(term));
    const rest = sorted.filter(
      (object) =>
        keyOf(object) > (query.get('continue') ?? '') &&
        terms.every(([, field, not, value]) => (object.metadata[field] === value) === !not),
    );
    const page = rest.slice(0, Number(query.get('limit')));
    sent.push(...page.map(({ metadata }) => metadata.namespace));
    const metadata = { continue: rest.length > page.length ? keyOf(page.at(-1)) : undefined };
    response.writeHead(200, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ metadata, items: page }));
  };
}

/** A lab as seen through a proxy that adds objects to its lists, so that etcd need not take them one by one. */
export async function startBulkApi(lab: Lab) {
  const ca = await createCa();
  const { cert, key } = await issue(ca, { names: ['127.0.0.1'] });
  const pass = passRequests(lab.apiserver(0).port);
  const lists = new Map<string, Handler>();
  const handler: Handler = (request, response) => (lists.get(request.url.split('?')[0]) ?? pass)(request, response);
  const proxy = await startProxy({ tls: { cert, key }, handler });

  const config = JSON.parse(readFileSync(lab.kubeconfigs.token, 'utf8'));
  config.clusters[0].cluster = { server: `https://${proxy.address}`, 'certificate-authority-data': base64(ca.cert) };
  const kubeconfig = join(lab.folder, `bulk-${proxy.port}.json`);
  writeFileSync(kubeconfig, JSON.stringify(config));
  /** The namespace of each object that was sent from a list with additions. */
  const sent: string[] = [];
  return {
    ...proxy,
    kubeconfig,
    sent,
    stop: proxy.close,
    /** The list then has these beside what the lab has now. */
    async add(path: string, objects: readonly Json[]): Promise<void> {
      lists.set(path, pagesOf([...(await lab.api('GET', path)).items, ...objects], sent));
    },
  };
}
