import type { deploy } from '../test/functions/deployment.ts';
import { propertiesOf } from '../test/infra/synth.ts';
import type { Moto } from '../test/lab/moto.ts';
import { cpuOf, ensure, sum } from './measure.ts';

type Stack = Awaited<ReturnType<typeof deploy>>;

/** What a function used in one run, or for one cluster. */
export interface Used {
  cpu: number;
  megabytes: number;
  readUnits: number;
  writeUnits: number;
  /** Requests to the table. */
  calls: number;
  /** Of all the table's replies. */
  readBytes: number;
  /** Of its largest reply, which is not divided into shares. */
  largestReply: number;
}

/** What one run uses more than another. Noise never makes that a saving. */
export function beyond(used: Used, usual: Used): Used {
  const more = { ...used };
  for (const name of ['cpu', 'readUnits', 'writeUnits', 'calls', 'readBytes'] as const) {
    more[name] = Math.max(0, used[name] - usual[name]);
  }
  return more;
}

/** Binary values travel as base64 and are billed as bytes. JSON's punctuation is counted, so this is an upper bound. */
function itemBytesIn(json: string | Buffer): number {
  const text = json.toString();
  const base64 = sum([...text.matchAll(/"B": ?"[^"]*"/g)].map(([value]) => value.length));
  return text.length - base64 / 4;
}

/** Runs and meters the functions of a stack on moto. */
export function meteringOf(moto: Moto, stack: Stack) {
  const functions = propertiesOf(stack.template, 'AWS::Lambda::Function');

  /** What a function, which must be warm, uses during the work, divided into shares. */
  async function meter(name: string, shares: number, work: () => Promise<unknown>): Promise<Used> {
    const used = { readUnits: 0, writeUnits: 0, calls: 0, readBytes: 0, largestReply: 0 };
    const stopMetering = moto.intercept(async ({ service, action, body, headers }, forward) => {
      if (service !== 'dynamodb' || !headers.authorization?.includes(`Credential=${name}/`)) return undefined;
      const reply = await forward();
      const replyBytes = itemBytesIn(reply.body ?? '{}');
      const weight = (action.startsWith('Transact') ? 2 : 1) / shares;
      if (/Get|Query/.test(action)) used.readUnits += Math.ceil(replyBytes / 4096) * weight;
      else used.writeUnits += Math.ceil(itemBytesIn(body) / 1024) * weight;
      used.calls += 1 / shares;
      used.readBytes += replyBytes / shares;
      used.largestReply = Math.max(used.largestReply, replyBytes);
      return reply;
    });
    const before = cpuOf(stack.pidOf(name));
    await work();
    stopMetering();
    const { MemorySize } = functions.find(({ FunctionName }) => FunctionName.endsWith(`-${name}`));
    return { ...used, cpu: (cpuOf(stack.pidOf(name)) - before) / shares, megabytes: MemorySize };
  }

  async function invoke(name: string, times = 1): Promise<void> {
    for (let left = times; left > 0; left--) {
      const { result, error } = await stack.invoke(name);
      ensure(result !== undefined, `${name} failed: ${JSON.stringify(error)}`);
    }
  }

  return { meter, invoke };
}
