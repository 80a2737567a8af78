import type { Certificate } from '../../model/certificate.ts';
import { isServiceCaName } from '../../model/issuer-bundle.ts';
import type { Remedy } from '../../model/remedy.ts';
import type { Renewer } from '../../model/renewer.ts';
import type { BundleObservation } from '../../model/trust.ts';
import { type Cas, trustedIn } from './cas.ts';

/** How to get the new CA into a bundle, and the old one out, where its controller will not. */
interface Cures {
  add?: string;
  drop?: string;
}

const ADD_TO_INJECTED =
  "Waiting does not change that: cert-manager's injector adds a CA only once the leaf has been reissued. Append the new CA to this caBundle yourself, which an injector from 1.19 on keeps.";
const DROP_FROM_INJECTED =
  "Waiting does not change that: from 1.19 on, cert-manager's injector keeps a CA until it expires. After the step reissue, edit this caBundle to hold only the new CA.";
const DROP_FROM_SERVICE_CA =
  'Waiting does not change that: the service CA keeps its old key until its next rotation. If the key is not compromised, stop after the step reissue. Otherwise rotate the service CA once more after that step, with a new forceRotation.reason under spec.unsupportedConfigOverrides of serviceca/cluster.';

/** By the location of each source and copy that has some. */
export function curesByLocation(bundles: readonly BundleObservation[], cas: Cas): Map<string, Cures> {
  return new Map(
    bundles.flatMap(({ component, source, copies }): [string, Cures][] => {
      const inSource = source?.certificates.value && trustedIn(source.certificates.value, cas);
      if (component === 'cainjector') {
        const cures = { add: inSource?.next ? undefined : ADD_TO_INJECTED, drop: DROP_FROM_INJECTED };
        return copies.map(({ location }) => [location, cures]);
      }
      // A copy that is merely behind its source catches up.
      const keepsBoth = component === 'service-ca' && (!inSource || (inSource.old && inSource.next));
      const places = keepsBoth ? [...(source ? [source] : []), ...copies] : [];
      return places.map(({ location }) => [location, { drop: DROP_FROM_SERVICE_CA }]);
    }),
  );
}

const RENEW_BY_HAND =
  'Waiting does not change that, since cert-manager reissues no leaf for a new CA. Once its issuer has the new one, renew its Certificate with cmctl renew.';
const REVIVE_SERVICE =
  "The service CA reissues a Secret within minutes of its rotation, unless it has given the Service up. Then delete the Secret, and remove the Service's four serving-cert-generation-error annotations.";

/** How to get a Secret with this leaf reissued, where its issuer may not do so by itself. */
export function cureOfStored(leaf: Certificate, renewer: Renewer): string | undefined {
  if (renewer.kind === 'cert-manager') return renewer.issuing ? undefined : RENEW_BY_HAND;
  return isServiceCaName(leaf.issuer) ? REVIVE_SERVICE : undefined;
}

/** For the copies that only a restart brings up to date. That helps with a step once their source has taken it. */
export function restartsByLocation(
  bundles: readonly BundleObservation[],
  cas: Cas,
): Map<string, { add?: Remedy; drop?: Remedy }> {
  return new Map(
    bundles.flatMap(({ source, copies }) => {
      const { old, next } = trustedIn(source?.certificates.value ?? [], cas);
      if (!next) return [];
      return copies.map(({ location, update }) => [location, { add: update, drop: old ? undefined : update }] as const);
    }),
  );
}
