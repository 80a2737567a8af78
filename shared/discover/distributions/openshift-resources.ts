import { createHash } from 'node:crypto';
import * as z from 'zod';
import type { Api } from '../../kube/api.ts';
import type { ClusterClient } from '../../kube/connect.ts';
import { instant, managedFields, maybe, objectName, text, writeTime } from '../../kube/resources/fields.ts';
import type { Revision } from '../../model/observation.ts';
import type { Instant } from '../../model/time.ts';

const host = maybe(z.string()).transform((url) => (url && URL.canParse(url) ? new URL(url).hostname : undefined));

export const infrastructureSchema = z
  .object({
    status: maybe(z.object({ apiServerURL: host, apiServerInternalURI: host, controlPlaneTopology: maybe(text) })),
  })
  .transform(({ status }) => ({
    external: status?.apiServerURL,
    internal: status?.apiServerInternalURI,
    hosted: status?.controlPlaneTopology === 'External',
  }));

export type Infrastructure = z.output<typeof infrastructureSchema>;

export function readInfrastructure(api: Api): Promise<Infrastructure> {
  return api.get('/apis/config.openshift.io/v1/infrastructures/cluster', infrastructureSchema);
}

const namedCertificate = z.object({ names: maybe(z.array(text)), servingCertificate: z.object({ name: objectName }) });

export const apiServerSchema = z.object({
  metadata: maybe(z.object({ generation: maybe(z.number()), managedFields })),
  spec: maybe(z.object({ servingCerts: maybe(z.object({ namedCertificates: maybe(z.array(namedCertificate)) })) })),
});

export interface NamedCertificates {
  entries: { secret: string; names: string[] }[];
  sniConfig: { hash: string; writtenAt?: Instant };
}

export async function readNamedCertificates({ api, minor }: ClusterClient): Promise<NamedCertificates> {
  const { metadata, spec } = await api.get('/apis/config.openshift.io/v1/apiservers/cluster', apiServerSchema);
  const entries = (spec?.servingCerts?.namedCertificates ?? []).map(({ names = [], servingCertificate }) => ({
    secret: servingCertificate.name,
    names,
  }));
  const hash = createHash('sha256').update(JSON.stringify(entries)).digest('hex').slice(0, 12);
  const edited = (metadata?.generation ?? 1) > 1;
  return {
    entries,
    sniConfig: {
      hash,
      writtenAt: edited ? writeTime(metadata?.managedFields, [['spec', 'servingCerts']], minor) : undefined,
    },
  };
}

const revisionNumber = maybe(z.number().int());

export const operatorSchema = z
  .object({
    status: maybe(
      z.object({
        latestAvailableRevision: revisionNumber,
        nodeStatuses: maybe(
          z.array(z.object({ currentRevision: revisionNumber, targetRevision: revisionNumber })).max(64),
        ),
      }),
    ),
  })
  .transform(({ status }) => ({
    latest: status?.latestAvailableRevision,
    nodeRevisions: (status?.nodeStatuses ?? [])
      .map(({ currentRevision = 0, targetRevision = 0 }) => `${currentRevision}>${targetRevision}`)
      .join(),
  }));

export function readOperator({ api }: ClusterClient, resource: string): Promise<z.output<typeof operatorSchema>> {
  return api.get(`/apis/operator.openshift.io/v1/${resource}/cluster`, operatorSchema);
}

const revisionSchema = z.object({
  metadata: z.object({ creationTimestamp: instant }),
  data: maybe(z.object({ reason: maybe(z.string()) })),
});

export async function readRevision({ api }: ClusterClient, namespace: string, number: number): Promise<Revision> {
  const { metadata, data } = await api.get(
    `/api/v1/namespaces/${namespace}/configmaps/revision-status-${number}`,
    revisionSchema,
  );
  return revisionOf(number, (data?.reason ?? '').trim().slice(0, 1000), metadata.creationTimestamp ?? 0);
}

/** The operator gives its reason only as text, such as `required secret/serving-cert has changed,configmap/config has changed`. */
export function revisionOf(number: number, reason: string, createdAt: Instant): Revision {
  const clauses = reason.split(/[,;\n]/).filter((clause) => clause.trim() !== '');
  const changes = clauses.map((clause) => clause.split(/[^\w.-]+/));
  // A forced revision and an upgrade both change the pod's manifest. Only an upgrade also changes the image.
  const trigger = /upgrade/i.test(reason) ? 'upgrade' : /-pod\b/.test(reason) ? 'redeployment' : 'other';
  return { number, reason, createdAt, changes, trigger };
}
