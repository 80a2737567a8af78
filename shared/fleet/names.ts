import type { ClusterIdentity } from '../model/cluster.ts';
import type { FleetEntry } from '../model/head.ts';
import type { Found, Listing } from './discover.ts';

/**
 * Gives a discovered cluster its short name, or its long one if the short one is taken. A name is the key to a
 * cluster's findings and history, so it stays with the discovery that has it for as long as that may still list it.
 */
export function nameChooser(
  configured: readonly ClusterIdentity[],
  listings: readonly Listing[],
  known: readonly FleetEntry[],
): (found: Found, origin: string) => string | undefined {
  const taken = new Set(configured.map(({ key }) => key));
  const owners = new Map(known.filter(({ retiredAt }) => !retiredAt).map(({ key, origin }) => [key, origin]));
  const mayList = new Map(
    listings.map(({ discovery, found, failure }) => {
      const names = new Set(found.flatMap(({ name, longName }) => [name, longName]));
      return [discovery.id, (name: string) => failure !== undefined || names.has(name)];
    }),
  );

  return (found, origin) => {
    const isFree = (name: string): boolean => {
      const owner = owners.get(name) ?? origin;
      return !taken.has(name) && (owner === origin || !mayList.get(owner)?.(name));
    };
    const choices = owners.has(found.longName) ? [found.longName, found.name] : [found.name, found.longName];
    const name = choices.find(isFree);
    if (name !== undefined) taken.add(name);
    return name;
  };
}
