import { APISERVER, CONTROLLER_MANAGER, SCHEDULER } from '../../../shared/model/cluster.ts';
import { DECLARED, fromSource } from '../../../shared/model/entry.ts';
import type { Observation } from '../../../shared/model/observation.ts';
import { API_PROBE, type ProbeResult, probeId } from '../../../shared/model/probe.ts';
import type { World } from './world.ts';

export const REMEDIES = {
  certificates: new Map(),
  components: new Map(),
  notNeededAtStart: new Set(),
  cluster: {
    copy: 'fix the copy',
    reload: 'redeploy',
    renew: 'renew it',
    trust: 'reissue it',
    restart: 'restart it',
    'renew-client': 'renew its client',
    'read-log': [['logs']],
    'read-last-log': [['logs', '--previous']],
  },
};

const OF_CONTROL_PLANE = {
  binding: DECLARED,
  renewer: { kind: 'distribution' },
  mustHaveName: true,
  staleSeverity: 'critical',
  membership: 'fixed',
  namedByUser: false,
};

const answerOf = (leaf, distrust?) => ({
  chain: [leaf],
  serverName: distrust?.kind === 'name' ? 'another' : 'leaf',
  verifyError: distrust?.kind === 'chain' ? 'UNABLE_TO_VERIFY_LEAF_SIGNATURE' : undefined,
});

/** What the observer would make of a world, with its probes linked as the real ones are. */
export function observationOf(world: World): Observation {
  const area = 'control-plane';
  const probes: ProbeResult[] = [{ ref: { kind: 'api' }, failure: world.api }];
  const server = { trust: { location: 'the kubeconfig', certificates: world.cas }, answers: [] };
  const skipped: ProbeResult[] = [];
  const empty = { probes, skipped, certificates: [], components: [], server, signers: {}, nodes: {} };
  if (world.api) {
    const answers = { probe: API_PROBE, value: [answerOf(world.shown)] };
    const served = [{ key: 'server', name: 'server', sampled: true, answers }];
    const own = {
      id: 'server',
      name: 'kubeconfig-server',
      component: APISERVER,
      area,
      usage: 'serving',
      arrival: 'reload',
      expected: { from: 'none' },
      membership: 'listed',
    };
    const { profile } = world.last?.state.view ?? {};
    return {
      ...empty,
      profile,
      certificates: world.shown ? [{ ...OF_CONTROL_PLANE, ...own, served, dependsOn: [API_PROBE] }] : [],
    };
  }
  const probe = (result, value, failure?) => {
    probes.push({ parents: [API_PROBE], ...result, failure });
    return { probe: probeId(result.ref), ...(failure ? { failure } : { value }) };
  };
  probe({ ref: { kind: 'nodes' } }, true);
  const openshift = world.layout === 'openshift';
  const hidden = world.balancer && { kind: 'no-route', cause: 'no answer' };
  const listed = world.listing ? [] : world.replicas.filter(({ unlisted }) => !unlisted);
  const refOf = ({ component, node }) => ({ kind: 'on-node', component, node });

  const components = [APISERVER, SCHEDULER, CONTROLLER_MANAGER].map((name) => {
    const listing = probe({ ref: { kind: 'pods', component: name } }, true, world.listing).probe;
    const replicas = listed
      .filter(({ component }) => component === name)
      .map((replica) => {
        const { node, refusedToken, metricsFailure, electionOff } = replica;
        const ref = refOf(replica);
        const reached = probe(
          { ref, parents: [listing], group: name, fixed: true, node },
          true,
          (name === APISERVER && hidden) || replica.failure,
        );
        const metrics = {
          ref: { kind: 'metrics', replica: ref },
          parents: [reached.probe],
          group: `metrics/${name}`,
          node,
        };
        return {
          key: `${name}/${node}`,
          name: replica.name,
          node,
          probe: reached.probe,
          container: { ...replica.container },
          metrics: reached.value && probe(metrics, replica.metrics, metricsFailure),
          metricsBroken: reached.value && metricsFailure?.kind === 'broken',
          refusedToken,
          electionOff,
        };
      });
    const expiresAt = world.leaseEnds[name] ?? world.clusterNow + 60_000;
    return {
      name,
      area,
      replicas,
      lease:
        name === APISERVER
          ? undefined
          : probe({ ref: { kind: 'lease', component: name } }, { holder: 'someone', expiresAt }),
      revision: world.revisions[name],
      readsAtStart: !openshift && name !== APISERVER,
    };
  });

  const certificates = Object.entries(world.secrets).map(([name, secret]) => {
    const { component, usage, arrival, failure, writtenAt, keyFault } = secret;
    const stored = (namespace, leaf) => ({
      location: `${namespace}/${name}`,
      name,
      chain: probe({ ref: { kind: 'object', type: 'Secret', namespace, name } }, [leaf], failure),
      keyFault: failure ? undefined : keyFault,
      writtenAt,
    });
    const served = listed
      .filter(({ serves }) => serves[name])
      .map((replica) => {
        const failure = hidden || replica.failure;
        const outcome = failure ? { failure } : { value: [answerOf(replica.serves[name], replica.distrust)] };
        const answers = { probe: probeId(refOf(replica)), ...outcome };
        return { key: `${component}/${replica.node}`, name: replica.name, node: replica.node, answers };
      });
    if (world.balancer && component === APISERVER) {
      const leaves = [
        ...new Set(
          world.balancer
            .map((index) => world.apiservers[index])
            .filter(({ failure }) => !failure)
            .map(({ serves }) => serves[name]),
        ),
      ];
      const ref = { kind: 'balancer', certificate: name, address: 'balancer' };
      served.push({
        key: 'balancer',
        name: 'balancer',
        sampled: true,
        answers: probe(
          { ref },
          leaves.map((leaf) => answerOf(leaf)),
        ),
      });
    }
    return {
      ...OF_CONTROL_PLANE,
      id: `control-plane/${name}`,
      name,
      component,
      area,
      usage,
      arrival,
      expected: openshift
        ? fromSource(stored('source', secret.source), secret.copy ? [stored('copy', secret.copy)] : [])
        : { from: 'per-replica', origin: component === APISERVER ? 'node-files' : 'file' },
      sniConfig: component === APISERVER ? { hash: world.namedList } : undefined,
      trust: { value: server.trust },
      served,
      dependsOn: [API_PROBE],
    };
  });

  const leaves = [
    ...Object.values(world.secrets).map(({ source }) => source),
    ...listed.flatMap(({ serves }) => Object.values(serves)),
  ];
  const signers = Object.fromEntries(
    world.cas.length > 0 ? leaves.map(({ sha256 }) => [sha256, world.cas[0].keyId]) : [],
  );
  const signals = ['csrs', 'canary'].flatMap((kind) => {
    const given = world.extra[kind];
    return given ? [[kind, probe({ ref: { kind } }, given.value, given.failure)]] : [];
  });
  return {
    ...empty,
    profile: world.layout,
    clockOffset: world.skew,
    certificates: [...certificates, ...endpointsOf(world, probe, skipped)],
    bundles: world.caBundle && [bundleOf(world.caBundle, probe)],
    components,
    signers,
    nodes: world.nodes,
    ...world.extra,
    ...Object.fromEntries(signals),
  };
}

function endpointsOf(world: World, probe, skipped: ProbeResult[]) {
  return Object.entries(world.endpoints).map(([name, endpoint]) => {
    const { owner = 'shop', pods, notReady = [], source, failure, writtenAt, serves } = endpoint;
    const own = { area: 'endpoints', namespace: owner, configured: true };
    const list = pods ? [probe({ ...own, ref: { kind: 'list', type: 'Pod', name, label: name } }, true).probe] : [];
    const served = Object.entries(serves).map(([server, leaf]) => {
      const place = pods ? { kind: 'in-pod', namespace: 'shop', pod: server } : { kind: 'at-address', address: server };
      const answers = probe({ ...own, ref: { ...place, component: 'web' }, parents: list }, [answerOf(leaf)]);
      return { key: `web/${server}`, name: server, answers };
    });
    for (const pod of notReady)
      skipped.push({
        ref: { kind: 'in-pod', component: 'web', namespace: 'shop', pod },
        parents: list,
        skipped: 'not-ready',
      });
    const chain =
      source && probe({ ...own, ref: { kind: 'object', type: 'Secret', namespace: 'shop', name } }, [source], failure);
    return {
      ...own,
      id: `endpoints/${name}`,
      name,
      component: 'web',
      usage: 'serving',
      arrival: 'reload',
      expected: fromSource(chain && { location: `shop/${name}`, name, chain, writtenAt }),
      binding: DECLARED,
      renewer: { kind: 'unknown' },
      mustHaveName: true,
      staleSeverity: 'critical',
      membership: pods ? 'transient' : 'listed',
      namedByUser: true,
      served,
      dependsOn: list.length > 0 ? list : [API_PROBE],
    };
  });
}

function bundleOf({ source, copies }: World['caBundle'], probe) {
  const stored = (certificates, name) => ({
    location: name,
    namespace: name,
    certificates: probe({ ref: { kind: 'object', type: 'ConfigMap', name } }, certificates),
  });
  return {
    id: 'cas',
    name: 'cas',
    component: 'injector',
    area: 'workloads',
    source: stored(source, 'source'),
    copies: copies.map((copy, index) => stored(copy, `copy-${index}`)),
    copiesFoundBy: 'list',
    dependsOn: [API_PROBE],
    remedy: ['copy it'],
  };
}
