import { type AwsSource, readSource } from '../aws/source-cache.ts';
import { RULE_DEFAULTS } from '../model/rules.ts';
import { MINUTE } from '../model/time.ts';
import type { Access } from './access.ts';
import { accessFromKubeconfigText, tokenAccess } from './kubeconfig.ts';

/** With `allowLocal` a stored kubeconfig may name exec plugins and files. Fails with a message that is fit to show. */
export async function openAwsAccess(
  source: AwsSource,
  signal: AbortSignal,
  { allowLocal }: { allowLocal: boolean },
): Promise<Access> {
  const bytes = await readSource(source, signal);
  if (source.type === 'eks') {
    const { server, ca } = JSON.parse(bytes.toString()) as { server: string; ca: string };
    const { eksToken } = await import('../aws/eks-token.ts');
    return tokenAccess(server, ca, () => eksToken(source.name, source, signal));
  }

  const name = source.type === 'parameter' ? `parameter ${source.name}` : `secret ${source.id}`;
  const open = (kubeconfig: Buffer): Access =>
    accessFromKubeconfigText(kubeconfig, { name, context: source.context, allowLocal });
  try {
    const access = open(bytes);
    if (!(await isDueForRenewal(access, signal))) return access;
  } catch {
    // The copy that was kept is broken. If the stored one still is, it fails below in the same way.
  }
  // Otherwise one warm function would report a credential that another already knows to be renewed.
  return open(await readSource(source, signal, MINUTE));
}

async function isDueForRenewal(access: Access, signal: AbortSignal): Promise<boolean> {
  const { life } = await access.credential(signal);
  if (!life) return false;
  return (
    Date.now() - life.notBefore >= RULE_DEFAULTS['credential-expiring'].lifeUsed * (life.notAfter - life.notBefore)
  );
}
