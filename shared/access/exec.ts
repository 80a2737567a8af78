import { basename, resolve } from 'node:path';
import * as z from 'zod';
import { decodeText } from '../input/text.ts';
import { InputError, messageOf } from '../model/errors.ts';
import { clientCertificate } from './client-certificate.ts';
import { type ClusterBody, type ExecBody, entryError, type KubeconfigEntry, named } from './entries.ts';
import type { IssuedCredential, Issuer } from './issued.ts';
import { type PluginRun, runPlugin } from './plugin-process.ts';
import { redacted } from './redact.ts';

const API_VERSIONS = ['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1'];
const EXTENSION = 'client.authentication.k8s.io/exec';
const EXEC_CREDENTIAL = z.object({
  apiVersion: z.string().catch(''),
  status: z.record(z.string(), z.string().catch('')),
});

/** Validates a user's exec plugin, and gives the way to run it. */
export function execPlugin(
  user: KubeconfigEntry,
  exec: ExecBody,
  cluster: ClusterBody & { ca: string | undefined },
): Issuer {
  const { command, apiVersion = '' } = exec;
  const refuse = (key: string, cause: string): InputError => entryError(user, ['exec', key], cause);
  if (!command) throw entryError(user, 'exec', 'exec has no command');
  if (!API_VERSIONS.includes(apiVersion)) {
    throw refuse('apiVersion', `the apiVersion of exec must be ${API_VERSIONS.join(' or ')}`);
  }
  if (exec.interactiveMode === 'Always') {
    throw refuse('interactiveMode', 'its exec plugin always needs a terminal, and a check has none');
  }
  const own = Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value ?? '']));
  const spec = { interactive: false, ...(exec.provideClusterInfo && { cluster: clusterInfo(cluster) }) };
  const path = basename(command) === command ? command : resolve(user.folder, command);
  const plugin = `the exec plugin ${named(basename(command).split(/\s/)[0] ?? '')}`;
  const args = exec.args ?? [];

  return async (signal) => {
    const env = {
      ...process.env,
      ...own,
      KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
    };
    const run = await runPlugin(path, args, env, signal);
    try {
      if (run.outcome !== 'done') throw new InputError(failure(run, exec.installHint));
      return credentialIn(run.stdout, apiVersion);
    } catch (error) {
      const inherited = Object.entries(process.env).filter(([name]) => /token|secret|passw|key/i.test(name));
      const secrets = [
        ...Object.values(own),
        ...inherited.map(([, value]) => value ?? ''),
        ...args.filter((_, index) => /^-.*(token|secret|passw|key)[^=]*$/i.test(args[index - 1] ?? '')),
        ...args.flatMap((arg) => /^-[^=]*(?:token|secret|passw|key)[^=]*=(.+)/is.exec(arg)?.[1] ?? []),
      ];
      const said = redacted(run.stderr, secrets);
      throw new InputError(`${plugin} ${messageOf(error)}${said && `: ${said}`}`);
    }
  };
}

function clusterInfo(cluster: ClusterBody & { ca: string | undefined }): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'] || undefined,
    'certificate-authority-data': cluster.ca && Buffer.from(cluster.ca).toString('base64'),
    'proxy-url': cluster['proxy-url'],
    config: cluster.extensions?.find(({ name }) => name === EXTENSION)?.extension ?? null,
  };
}

function failure({ outcome, detail }: PluginRun, installHint: string | undefined): string {
  if (outcome === 'ended') return 'did not finish in time, and was ended';
  if (outcome === 'flooded') return 'printed more than 1 MiB, and was ended';
  if (outcome === 'failed') return `failed with ${detail}`;
  if (detail === 'ENOENT') return `was not found${installHint ? `. ${redacted(installHint, [])}` : ''}`;
  return detail === 'EACCES' ? 'is not executable' : `could not be started (${detail})`;
}

/** An error never shows the output, which is a credential or may hold part of one. */
function credentialIn(stdout: Buffer, apiVersion: string): IssuedCredential {
  let reply: unknown;
  try {
    reply = JSON.parse(decodeText(stdout));
  } catch {
    throw new InputError(stdout.length === 0 ? 'printed nothing' : 'printed something that is not JSON');
  }
  const { data } = EXEC_CREDENTIAL.safeParse(reply);
  if (!data) throw new InputError('printed no ExecCredential with a status');
  if (data.apiVersion !== apiVersion) throw new InputError(`answered with another apiVersion than ${apiVersion}`);
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp: expiry } = data.status;
  if (Boolean(cert) !== Boolean(key)) throw new InputError('returned a client certificate or a key, and not both');
  if (!token && !cert) throw new InputError('returned neither a token nor a client certificate');
  const expiresAt = expiry ? Date.parse(expiry) : undefined;
  if (expiry && (Number.isNaN(expiresAt) || !/T.*(Z|[-+]\d\d:\d\d)$/i.test(expiry))) {
    throw new InputError('returned an expirationTimestamp that is not an RFC 3339 time');
  }
  try {
    return { token, client: cert && key ? clientCertificate(cert, key).client : undefined, expiresAt };
  } catch (error) {
    throw new InputError(`returned a credential, but ${messageOf(error)}`);
  }
}
