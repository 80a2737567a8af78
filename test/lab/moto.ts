import { createServer, type IncomingHttpHeaders, type IncomingMessage, request } from 'node:http';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { takeLease } from './pool/lease.ts';
import { LOOPBACK, listen } from './ports.ts';
import { program } from './programs.ts';
import { Hopeless, until } from './wait.ts';

/** The account in which moto makes everything. */
export const ACCOUNT = '123456789012';

export interface AwsRequest {
  /** As signed, such as `dynamodb` or `sns`. */
  service: string;
  /** Such as `TransactWriteItems` or `Publish`. Empty for S3 and other services that name none. */
  action: string;
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface AwsReply {
  status: number;
  headers?: IncomingHttpHeaders;
  body?: string | Buffer;
}

/**
 * Returns a reply to give instead of moto's, `hang-up` to drop the connection, or nothing to let the request
 * pass. Calling `forward` first makes a request take effect although its reply is lost.
 */
export type Interceptor = (
  request: AwsRequest,
  forward: () => Promise<AwsReply>,
) => Interception | Promise<Interception>;
// biome-ignore lint/suspicious/noConfusingVoidType: an interceptor that only records has no return statement
type Interception = AwsReply | 'hang-up' | undefined | void;

export interface Moto {
  endpoint: string;
  /** Variables that point the AWS SDK at this moto and at nothing else. */
  env: Record<string, string>;
  /** Every request so far, oldest first. */
  requests: AwsRequest[];
  /** Returns a function that removes the interceptor. */
  intercept(interceptor: Interceptor): () => void;
  /** Empties every service, and forgets requests and interceptors. */
  reset(): Promise<void>;
  /** What the server has written, such as the traceback behind a status 500. */
  log(): string;
  stop(): Promise<void>;
}

/** An empty moto, for the caller alone until `stop`. With `forCdk`, moto's CloudFormation gets what it lacks for `cdk deploy`. */
export async function startMoto({ forCdk = false } = {}): Promise<Moto> {
  const binary = await program('moto_server');
  const standIns = fileURLToPath(new URL('moto-cdk.py', import.meta.url));
  const command = forCdk ? [join(dirname(binary), 'python'), standIns] : [binary];
  const lease = await takeLease(forCdk ? undefined : 'moto');
  const port = await lease.port('moto');
  const requests: AwsRequest[] = [];
  const interceptors = new Set<Interceptor>();

  // Transactions that race inside moto can corrupt its tables, so it gets one request at a time.
  let queue: Promise<unknown> = Promise.resolve();
  let ended = false;
  const inTurn = (message: Message, body?: Buffer) => {
    const reply = queue.then(() => (ended ? { status: 503 } : send(port, message, body)));
    queue = reply.catch(() => undefined);
    return reply;
  };

  async function answer(incoming: IncomingMessage): Promise<AwsReply | 'hang-up'> {
    const body = await buffer(incoming);
    const seen = describe(incoming, body.toString());
    requests.push(seen);
    let forwarded: Promise<AwsReply> | undefined;
    const forward = () => (forwarded ??= inTurn(seen, body));
    for (const interceptor of interceptors) {
      const reply = await interceptor(seen, forward);
      if (reply) return reply;
    }
    return forward();
  }

  const proxy = await listen(
    createServer({ keepAliveTimeout: 0 }, async (incoming, outgoing) => {
      const reply = await answer(incoming).catch((error): AwsReply => ({ status: 502, body: String(error) }));
      if (reply === 'hang-up') outgoing.destroy();
      else outgoing.writeHead(reply.status, reply.headers).end(reply.body);
    }),
  );
  const endpoint = `http://${LOOPBACK}:${proxy.port}`;
  const server = await lease.program('moto', [...command, '-H', LOOPBACK, '-p', String(port)], {
    env: { PATH: process.env.PATH, ...awsEnvironment(`http://${LOOPBACK}:${port}`) },
  });
  async function end(how: 'keep' | 'discard'): Promise<void> {
    // No request of this caller may reach moto once the next one has it.
    ended = true;
    await proxy.close();
    if (how === 'keep' && lease.pooled) await queue;
    await lease.end(how);
  }
  const wipe = () => inTurn({ method: 'POST', path: '/moto-api/reset', headers: {} });

  await until('moto answers', () => {
    if (!server.alive()) throw new Hopeless(`moto exited:\n${server.log()}`);
    return wipe();
  }).catch(async (error) => {
    await end('discard');
    throw error;
  });

  return {
    endpoint,
    env: awsEnvironment(endpoint),
    requests,
    intercept(interceptor) {
      interceptors.add(interceptor);
      return () => void interceptors.delete(interceptor);
    },
    async reset() {
      interceptors.clear();
      requests.length = 0;
      await wipe();
    },
    log: server.log,
    stop: () => end('keep'),
  };
}

function awsEnvironment(endpoint: string): Record<string, string> {
  return {
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ACCESS_KEY_ID: 'testing',
    AWS_SECRET_ACCESS_KEY: 'testing',
    AWS_REGION: 'us-east-1',
    AWS_ENDPOINT_URL: endpoint,
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    CDK_NOTICES: 'false',
  };
}

function describe({ method = 'GET', url = '/', headers }: IncomingMessage, body: string): AwsRequest {
  const service = /\/([^/]+)\/aws4_request/.exec(headers.authorization ?? '')?.[1] ?? '';
  const action = headers['x-amz-target']?.toString().split('.').pop() ?? /(?:^|&)Action=(\w+)/.exec(body)?.[1] ?? '';
  return { service, action, method, path: url, headers, body };
}

type Message = Pick<AwsRequest, 'method' | 'path' | 'headers'>;

function send(port: number, { method, path, headers }: Message, body: Buffer = Buffer.alloc(0)): Promise<AwsReply> {
  const { expect: _expect, 'transfer-encoding': _encoding, ...kept } = headers;
  const options = { host: LOOPBACK, port, method, path, headers: { ...kept, 'content-length': body.length } };
  return new Promise((resolve, reject) => {
    request({ ...options, agent: false }, (reply) => {
      const { connection: _connection, ...headers } = reply.headers;
      buffer(reply).then((body) => resolve({ status: reply.statusCode ?? 502, headers, body }), reject);
    })
      .on('error', reject)
      .end(body);
  });
}
