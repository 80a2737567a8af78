import type { NamedService } from '../kube/resources/named-services.ts';
import type { Pod } from '../kube/resources/pods.ts';
import type { ObjectKey } from '../kube/resources/secrets.ts';
import type { ConnectedContext } from './context.ts';

export interface SelectingService {
  name: string;
  selector: string;
}

/** Each gives nothing unless its lists have all of what is asked for. The asker then reads that itself. */
export interface ServiceSource {
  service(key: ObjectKey): Promise<NamedService | undefined>;
  /** Those that are not ending. */
  pods(namespace: string, service: SelectingService): Promise<Pod[] | undefined>;
}

const sources = new WeakMap<ConnectedContext, ServiceSource>();

/** Lets every area take Services and their pods from lists that this observation reads anyway. Call it before the first `await`. */
export function shareServices(context: ConnectedContext, source: ServiceSource): void {
  sources.set(context, source);
}

export async function sharedService(context: ConnectedContext, key: ObjectKey): Promise<NamedService | undefined> {
  const source = sources.get(context);
  return source?.service(key).catch(() => undefined);
}

export async function sharedPodsOf(
  context: ConnectedContext,
  namespace: string,
  service: SelectingService,
): Promise<Pod[] | undefined> {
  const source = sources.get(context);
  return source?.pods(namespace, service).catch(() => undefined);
}
