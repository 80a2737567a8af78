import * as z from 'zod';
import { wasRenewed } from '../../aws/source-cache.ts';
import type { OpenOptions } from '../../discover/open.ts';
import { type ClusterSource, type ClusterSpec, clusterSpec } from '../../model/cluster.ts';
import type { Config, Discovery } from '../../model/config.ts';
import { messageOf } from '../../model/errors.ts';
import { hasLabels } from '../../model/silence.ts';
import type { CheckStore } from '../../store/store.ts';
import { diagnose } from './diagnose.ts';
import { type Diagnosis, unreachable } from './diagnosis.ts';

/** Only names. Every address, CA, region and role comes from what was deployed. */
const question = z.strictObject({
  cluster: z.string().min(1).max(1000),
  /** For a discovered cluster: the discovery's id, and the name of its secret or EKS cluster. */
  found: z.strictObject({ discovery: z.string(), name: z.string().regex(/^[\w/+=.@-]{1,512}$/) }).optional(),
});

export type Question = z.output<typeof question>;
export type Watched = Pick<Config, 'clusters' | 'discover'>;

/** Diagnoses one of the clusters that this function watches. */
export async function answerDoctor(
  event: unknown,
  watched: Watched,
  options: OpenOptions & { signal: AbortSignal; store: Pick<CheckStore, 'load'> },
): Promise<Diagnosis> {
  const { data } = question.safeParse(event);
  // Not thrown, since an error of the function raises an alarm.
  if (!data) return unreachable('', { subject: 'the function', cause: 'this alias takes only the name of a cluster' });
  const refuse = (cause: string, cure?: string): Diagnosis =>
    unreachable(data.cluster, { subject: 'the function', cause, cure });
  try {
    const spec = await specOf(data, watched, options.signal);
    if (!spec) return refuse('it does not watch this cluster', 'Deploy the configuration that lists it.');
    // Whoever asks has often just replaced the kubeconfig of which this instance keeps a copy.
    await wasRenewed(spec.source, Date.now(), options.signal);
    // A table that cannot be read has alarms of its own, and must not hide what the cluster lacks.
    const earlier = await options.store.load(spec.key).catch(() => undefined);
    return await diagnose(spec, { ...options, earlier });
  } catch (error) {
    return refuse(messageOf(error));
  }
}

async function specOf(
  { cluster, found }: Question,
  { clusters, discover }: Watched,
  signal: AbortSignal,
): Promise<ClusterSpec | undefined> {
  if (!found) {
    const spec = clusters.find(({ name }) => name === cluster);
    return spec && withProfile(spec);
  }
  const discovery = discover.find(({ id }) => id === found.discovery);
  const source = discovery && (await sourceIn(discovery, found.name, signal));
  return source && withProfile(clusterSpec({ ...discovery.settings, name: cluster, origin: discovery.id, source }));
}

function withProfile(spec: ClusterSpec): ClusterSpec {
  return spec.profile === 'auto' && spec.source.type === 'eks' ? { ...spec, profile: 'eks' } : spec;
}

async function sourceIn(discovery: Discovery, name: string, signal: AbortSignal): Promise<ClusterSource | undefined> {
  const { region } = discovery;
  if (discovery.type === 'secretsManager')
    return name.startsWith(discovery.prefix) ? { type: 'secretsManager', id: name, region } : undefined;
  if (!/^[A-Za-z0-9][\w-]*$/.test(name)) return undefined;
  const { roleArn, tags } = discovery;
  const described = await (await import('../../aws/eks.ts')).describeCluster(name, { region, roleArn }, signal);
  return described && hasLabels(described.tags, tags) ? { type: 'eks', name, region, roleArn } : undefined;
}
