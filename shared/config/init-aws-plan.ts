import { subnetsForFunction } from '../aws/way-out.ts';
import { groupBy } from '../model/group.ts';
import { command, type Remedy } from '../model/remedy.ts';
import { distinct, listed, someOf } from '../model/text.ts';
import { NETWORK_LIMITS } from './account-schema.ts';
import type { AwsStarter, EksCluster, StarterCluster, StarterNetwork, StarterStack } from './init-aws-config.ts';
import { admissionsOf, type FunctionPlace, obstaclesOf, placeFor } from './init-aws-reach.ts';
import type { ClusterInVpc, SurveyedFleet } from './init-aws-survey.ts';
import { clusterNameFor } from './starter.ts';

type Home = Pick<StarterStack, 'account' | 'region'>;

/** Something to know or to do about a cluster. The sentence does not name it, so that one serves for many. */
interface Note {
  cluster: string;
  sentence: string;
  cure?: Remedy[number];
}

interface Member {
  cluster: StarterCluster & { eks: EksCluster };
  survey: ClusterInVpc;
}

/** One function, and the clusters that it checks. */
interface SharedPlace {
  place: FunctionPlace;
  members: [Member, ...Member[]];
}

const CHECKS_ITSELF = 'So it has "inCluster: true", and checks itself from a pod.';
const FILL_IN =
  "It has no network yet, so no function reaches its pods. Fill in networks, in an entry of accounts for the cluster's " +
  'region: vpcId, subnetIds that have a NAT gateway, and in securityGroupIds its clusterSecurityGroupId, which admits ' +
  'its members to the API and the nodes. Or run this again with --force, and credentials that may read EKS and EC2.';

/**
 * Decides how each cluster is checked. A function joins only a VPC of its own account and region, so each such pair
 * gets a stack. `home` has the clusters that no VPC is known for. With none it is dropped, unless the user named it.
 */
export function planFleet(fleet: SurveyedFleet, home: Home, homeIsNamed: boolean): AwsStarter & { notes: Remedy[] } {
  const notes: Note[] = [];
  const placed = fleet.clusters.map(({ survey, ...cluster }) => {
    const place = survey?.type === 'read' && cluster.eks ? cluster.eks : home;
    return { cluster: cluster as StarterCluster, survey, account: place.account, region: place.region };
  });
  const keyOf = ({ account, region }: Home): string => `${account}-${region}`;
  const watched = placed.filter(({ survey }) => survey?.type !== 'left-out');
  const others = watched.filter((each) => keyOf(each) !== keyOf(home));
  const keepsHome = homeIsNamed || others.length === 0 || others.length < watched.length;
  const places = [...groupBy<Home, string>([...(keepsHome ? [home] : []), ...others], keyOf).values()];

  for (const { cluster, survey } of placed) {
    const { name, eks } = cluster;
    if (!eks || !survey || survey.type === 'read') continue;
    if (survey.type === 'left-out') {
      cluster.leftOut = survey.cause;
      notes.push({ cluster: name, sentence: `Left out, since ${survey.cause}.` });
    } else if (eks.account !== home.account) {
      cluster.inCluster = true;
      notes.push({
        cluster: name,
        sentence: `It is in another account, whose VPC no function can join. ${CHECKS_ITSELF}`,
      });
    } else {
      if (survey.type === 'failed') notes.push({ cluster: name, sentence: survey.cause });
      const cure = command`aws eks describe-cluster --region ${eks.region} --name ${eks.name} --query cluster.resourcesVpcConfig`;
      notes.push({ cluster: name, sentence: FILL_IN, cure });
    }
  }

  const stacks = places.map(([{ account, region }], index): StarterStack => {
    const otherName = account === places[0]?.[0].account ? region : `${account}-${region}`;
    const name = index === 0 ? 'main' : otherName;
    const own = watched.filter((each) => keyOf(each) === keyOf({ account, region }));
    for (const { cluster } of own) cluster.stack = name;
    const members = own.flatMap(({ cluster, survey }) =>
      survey?.type === 'read' ? { cluster: cluster as Member['cluster'], survey } : [],
    );
    return { name, account, region, networks: planNetworks(members, notes) };
  });
  return { stacks, clusters: placed.map(({ cluster }) => cluster), notes: grouped(notes) };
}

function planNetworks(members: Member[], notes: Note[]): StarterNetwork[] {
  const shared: SharedPlace[] = [];
  for (const member of members) {
    const { cluster, survey } = member;
    const subnets = subnetsForFunction(survey.vpc, survey).slice(0, NETWORK_LIMITS.subnets);
    const place = placeFor(survey, subnets);
    const fitting = subnets.length > 0 && shared.find((each) => canShare(each.place, place, member));
    if (fitting) {
      fitting.place = joined(fitting.place, place);
      fitting.members.push(member);
    } else if (subnets.length > 0 && shared.length < NETWORK_LIMITS.perAccount) {
      shared.push({ place, members: [member] });
    } else {
      const noWayOut =
        `No ${survey.ipv6 ? 'dual-stack ' : ''}subnet of its VPC gives a function a way out: a NAT gateway, a transit ` +
        'gateway, or endpoints for DynamoDB and EKS. An internet gateway is none.';
      const why = subnets.length > 0 ? `A stack has at most ${NETWORK_LIMITS.perAccount} networks.` : noWayOut;
      cluster.inCluster = true;
      notes.push({ cluster: cluster.name, sentence: `${why} ${CHECKS_ITSELF} That pod must reach DynamoDB.` });
    }
  }
  const taken = new Set<string>();
  return shared.map(({ place, members }) => {
    const base = members.length === 1 ? members[0].cluster.eks.name : place.vpc.id;
    // Names of outputs keep neither dashes nor the case of the letter after one.
    const name = clusterNameFor(
      base
        .toLowerCase()
        .replace(/[^a-z0-9]+/g, '-')
        .slice(0, 30)
        .replace(/-$/, ''),
      taken,
    );
    taken.add(name);
    for (const member of members) {
      member.cluster.network = name;
      notes.push(...notesOn(member, place));
    }
    const { vpc, subnets, groupIds, ipv6 } = place;
    const subnetIds = subnets.map(({ id }) => id);
    return { name, vpcId: vpc.id, subnetIds, securityGroupIds: groupIds, ipv6, admissions: admissionsOf(place) };
  });
}

function joined(first: FunctionPlace, second: FunctionPlace): FunctionPlace {
  return { ...first, groupIds: [...new Set([...first.groupIds, ...second.groupIds])] };
}

/**
 * Each function takes some of the account's concurrency, so clusters share one where the newcomer loses nothing.
 * A function accepts no connection, so it opens no path from one cluster to another.
 */
function canShare(existing: FunctionPlace, own: FunctionPlace, { cluster, survey }: Member): boolean {
  if (existing.vpc.id !== own.vpc.id || existing.ipv6 !== own.ipv6) return false;
  const both = joined(existing, own);
  const obstacles = (place: FunctionPlace): number => obstaclesOf(cluster.eks.name, survey, place).length;
  return both.groupIds.length <= NETWORK_LIMITS.securityGroups && obstacles(both) <= obstacles(own);
}

function notesOn({ cluster: { name: cluster, eks }, survey }: Member, place: FunctionPlace): Note[] {
  const notes: Omit<Note, 'cluster'>[] = obstaclesOf(eks.name, survey, place);
  if (!survey.hasAccessEntries) {
    notes.unshift({
      sentence:
        'Its authentication mode is CONFIG_MAP, which has no access entries, so the deploy would fail. ' +
        'This keeps aws-auth working, and cannot be undone:',
      cure: command`aws eks update-cluster-config --region ${eks.region} --name ${eks.name} --access-config authenticationMode=API_AND_CONFIG_MAP`,
    });
  }
  const gateways = distinct(place.subnets.flatMap(({ wayOut }) => (wayOut.type === 'gateway' ? wayOut.id : [])));
  if (gateways.length > 0) {
    notes.push({
      sentence: `Its function's way out is ${listed(gateways)}. Make sure that it leads to DynamoDB and EKS.`,
    });
  }
  const lacking = distinct(place.subnets.flatMap(({ wayOut }) => (wayOut.type === 'endpoints' ? wayOut.lacking : [])));
  if (lacking.length > 0) {
    notes.push({
      sentence:
        `Its function has no endpoint for ${listed(lacking)}, so the area balancers cannot read ACM's certificates. ` +
        'Add what is missing, with private DNS, or a NAT gateway, which also reaches internet-facing load balancers.',
    });
  }
  return notes.map((note) => ({ ...note, cluster }));
}

/** Each sentence once, after the names of its clusters and before their commands. */
function grouped(notes: Note[]): Remedy[] {
  return [...groupBy(notes, ({ sentence }) => sentence)].map(([sentence, same]) => [
    `${someOf([...new Set(same.map(({ cluster }) => cluster))], 30)}: ${sentence}`,
    ...same.flatMap(({ cure }) => (cure ? [cure] : [])),
  ]);
}
