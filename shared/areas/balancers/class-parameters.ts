import * as z from 'zod';
import type { ConnectedContext } from '../../discover/context.ts';
import { type FurtherKind, listFurtherKind } from '../../discover/further-kinds.ts';
import { maybe, text } from '../../kube/resources/fields.ts';
import type { ControllerClass } from '../../kube/resources/ingresses.ts';
import type { ProbeId } from '../../model/probe.ts';
import { IN_AREA } from './frontend.ts';

const kindIn = (group: string, version: string): FurtherKind => ({
  type: 'IngressClassParams',
  group,
  resource: 'ingressclassparams',
  versions: [version],
});

/** Those of the AWS Load Balancer Controller, and of EKS Auto Mode. */
export const CLASS_PARAMETERS = [kindIn('elbv2.k8s.aws', 'v1beta1'), kindIn('eks.amazonaws.com', 'v1')];

const arns = maybe(z.array(text));
const schema = z.object({
  metadata: z.object({ name: text }),
  spec: maybe(z.object({ certificateArn: arns, certificateARNs: arns })),
});

export interface ClassCertificates {
  /** They take the place of an Ingress's annotation. */
  arns: string[] | 'unread';
  dependsOn: ProbeId[];
}

export async function certificatesOfClass(
  context: ConnectedContext,
  wanted: ControllerClass | undefined,
): Promise<ClassCertificates> {
  const kind = CLASS_PARAMETERS.find(({ group }) => group === wanted?.parameters?.apiGroup);
  if (!kind) return { arns: [], dependsOn: [] };
  const list = { ...IN_AREA, label: `the IngressClassParams of ${kind.group}`, schema, unfiltered: true };
  const { items, hasFailed, dependsOn } = await context.once(`balancers/parameters/${kind.group}`, () =>
    listFurtherKind(context, kind, list),
  );
  const { spec } = items.find(({ metadata }) => metadata.name === wanted?.parameters?.name) ?? {};
  return { arns: hasFailed ? 'unread' : (spec?.certificateArn ?? spec?.certificateARNs ?? []), dependsOn: dependsOn() };
}
