import { partition } from 'es-toolkit/array/partition';
import { memoize } from 'es-toolkit/function/memoize';
import { sumBy } from 'es-toolkit/math/sumBy';
import { describedIn } from '../input/described.ts';
import { listByNamespace } from '../kube/namespaced-list.ts';
import {
  type CertificateRequest,
  certificateRequestSchema,
  certManagerPath,
  conditionOf,
  type ManagedCertificate,
  revisionOf,
} from '../kube/resources/cert-manager.ts';
import { versionOf } from '../kube/resources/versions.ts';
import { groupBy } from '../model/group.ts';
import { distinct } from '../model/text.ts';
import type { Managed } from './cert-manager.ts';
import type { ConnectedContext } from './context.ts';
import { currentIssue, hasIssuedRequest } from './issued-requests.ts';
import { listMemory } from './list-memory.ts';
import type { TenantList } from './tenants.ts';

/**
 * For each namespace with a Certificate or a request, the version of its Certificates at which `issuedRequests` had all that
 * its requests tell. It is empty where they tell more.
 */
type SettledVersions = Record<string, string>;

/** With no more Certificates than this, all requests are read in every check. */
const FEW = 50;
/** Short replies are not compressed, so past these one list of all is smaller. */
const MOST_NAMESPACES = 10;
const LARGEST_SHARE = 1 / 3;

export interface ChangedRequests {
  /** Gives no requests for a namespace whose Certificates are as they were. `keepIssuedRequests` supplies those. */
  read: NonNullable<TenantList<CertificateRequest>['read']>;
  /** Call it after `keepIssuedRequests`. `managedIn` gives nothing for a namespace that could not be read. */
  remember(managedIn: (namespace: string) => readonly Managed[] | undefined): void;
}

/** cert-manager makes a request only after it has written to the Certificate, and never changes one that is signed. */
export function changedRequests(context: ConnectedContext, all: readonly ManagedCertificate[]): ChangedRequests {
  const { api } = context.cluster;
  const { earlier, keep } = listMemory<SettledVersions>(context, 'requests');
  const known = new Map(Object.entries(earlier ?? {}));
  const certificatesIn = groupBy(all, ({ metadata }) => metadata.namespace);
  const versionIn = memoize((namespace: string): string | undefined => versionOf(certificatesIn.get(namespace) ?? []));
  const isAsBefore = (namespace: string): boolean => {
    // An endpoint reads its namespace earlier in the check, and may have found nothing to remember.
    const isRemembered = certificatesIn.get(namespace)?.some((each) => hasIssuedRequest(context, each)) ?? true;
    return isRemembered && known.has(namespace) && known.get(namespace) === versionIn(namespace);
  };
  const seen = new Set(certificatesIn.keys());
  const unchanged = new Set<string>();

  return {
    async read(path, { wantsNamespace = () => true, ...others }) {
      const [same, changed] = partition(distinct([...known.keys(), ...seen]), isAsBefore);
      const share = sumBy(changed, (namespace) => certificatesIn.get(namespace)?.length ?? 0) / all.length;
      const readsAll = !earlier || changed.length > MOST_NAMESPACES || share > LARGEST_SHARE;
      const isWanted = (namespace: string): boolean => {
        seen.add(namespace);
        return wantsNamespace(namespace);
      };
      const paths = readsAll
        ? path
        : changed.filter(isWanted).map((namespace) => certManagerPath(namespace, 'certificaterequests'));
      const found = await listByNamespace(api, paths, certificateRequestSchema, {
        ...others,
        wantsNamespace: isWanted,
      });
      if (!readsAll) for (const namespace of same.filter(isWanted)) unchanged.add(namespace);
      // Each namespace has its probe, however it was read.
      const listed = new Set(found.map(({ namespace }) => namespace));
      const empty = [...seen].filter((namespace) => !listed.has(namespace) && wantsNamespace(namespace));
      return [...found, ...empty.map((namespace) => ({ namespace, items: [] }))];
    },
    remember(managedIn) {
      if (all.length <= FEW) return keep(undefined);
      const versions = distinct(seen).map((namespace) => {
        const isSettled = unchanged.has(namespace) || managedIn(namespace)?.every((each) => isAtRest(context, each));
        return [namespace, (isSettled && versionIn(namespace)) || ''];
      });
      keep(Object.fromEntries(versions));
    },
  };
}

/** Whether the request that is remembered for a Certificate tells as much as all of its requests. */
function isAtRest(context: ConnectedContext, managed: Managed): boolean {
  const { certificate, requests } = managed;
  if (conditionOf(certificate, 'Issuing')?.status === 'True' || !hasIssuedRequest(context, certificate)) return false;
  const current = currentIssue(managed, describedIn(context.remembered.handshakes))?.request;
  if (!current || current !== requests.find((each) => revisionOf(each) === certificate.status?.revision)) return false;
  return requests.every((each) => revisionOf(each) <= revisionOf(current) && each.status?.ca === current.status?.ca);
}
