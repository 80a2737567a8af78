import dns from 'node:dns/promises';
import { isIP } from 'node:net';

type Answer = string[] | (() => string[]);
interface Zone {
  records: Map<string, Answer>;
  system: typeof dns.lookup;
}

/** Node's modules outlive a test file, so the zone is kept on one of them. */
function zone(): Zone {
  const key = Symbol.for('rotawatch.lab.zone');
  dns[key] ??= { records: new Map(), system: dns.lookup };
  return dns[key];
}

/** From now on, a name that a cluster gives resolves only if a test has published it. No resolver is asked. */
export function keepLookupsHere(): void {
  const { records, system } = zone();
  records.clear();
  dns.lookup = (async (name: string, options) => {
    if (name === 'localhost' || isIP(name)) return system(name, options);
    const answer = records.get(name);
    if (!answer) throw Object.assign(new Error(`getaddrinfo ENOTFOUND ${name}`), { code: 'ENOTFOUND' });
    const all = (typeof answer === 'function' ? answer() : answer).map((address) => ({
      address,
      family: isIP(address),
    }));
    return options?.all ? all : all[0];
  }) as typeof dns.lookup;
}

/** Returns the undo. */
export function publishName(name: string, answer: Answer): () => void {
  zone().records.set(name, answer);
  return () => void zone().records.delete(name);
}
