import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import { MINUTE, SECOND } from '../model/time.ts';
import { CLIENT_OPTIONS, callAws, memoize } from './call.ts';

export interface Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  expiration?: Date;
}

/** Who calls AWS, and where. Without a role it is the process's own identity. */
export interface Caller {
  region?: string;
  roleArn?: string;
}

export const connectSts = memoize((region: string | undefined) => new STSClient({ ...CLIENT_OPTIONS, region }));

/** A token dies with the credentials that signed it, so these must outlast the longest check. */
const RENEW_BEFORE = 20 * MINUTE;
/** The most that AWS gives when one role assumes another. */
const SESSION = 60 * MINUTE;

const sessions = memoize((_region: string | undefined, _roleArn: string): { current?: Credentials } => ({}));

export async function credentialsOf({ region, roleArn }: Caller, signal?: AbortSignal): Promise<Credentials> {
  if (!roleArn) {
    return callAws('sign a request', signal, () => connectSts(region).config.credentials());
  }
  const session = sessions(region, roleArn);
  if (session.current?.expiration && session.current.expiration.getTime() - Date.now() > RENEW_BEFORE) {
    return session.current;
  }
  session.current = await callAws(`assume the role ${roleArn}`, signal, async () => {
    const client = connectSts(region);
    const input = { RoleArn: roleArn, RoleSessionName: 'rotawatch', DurationSeconds: SESSION / SECOND };
    const { Credentials: given } = await client.send(new AssumeRoleCommand(input), { abortSignal: signal });
    if (!given?.AccessKeyId || !given.SecretAccessKey) throw new Error('the reply held no credentials');
    return {
      accessKeyId: given.AccessKeyId,
      secretAccessKey: given.SecretAccessKey,
      sessionToken: given.SessionToken,
      expiration: given.Expiration,
    };
  });
  return session.current;
}
