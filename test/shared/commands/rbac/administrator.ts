import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { accessOpener } from '../../../../shared/access/open.ts';
import { discoverersFor } from '../../../../shared/areas/index.ts';
import { diagnose } from '../../../../shared/commands/doctor/diagnose.ts';
import type { Action } from '../../../../shared/kube/permission.ts';
import { clusterSpec } from '../../../../shared/model/cluster.ts';
import { observe } from '../../../../shared/probe/observe.ts';
import { bundle, type Home } from '../../../cli/run.ts';
import { type Lab, until } from '../../../lab/index.ts';
import { run } from '../../../lab/process.ts';
import { program } from '../../../lab/programs.ts';

const openAccess = accessOpener({ allowLocal: true });

/** Someone who installs rotawatch on a lab as the manual says. */
export function administrator(lab: Lab, home: Home) {
  const kubeconfig = join(home.folder, 'rotawatch.kubeconfig');
  const specOf = (more = {}) => clusterSpec({ name: 'lab', source: { type: 'kubeconfig', path: kubeconfig }, ...more });
  const rotawatch = (...args: string[]) => home.run(args, { KUBECONFIG: lab.kubeconfig });
  const kubectl = async (...args: string[]) =>
    run([await program('kubectl'), '--kubeconfig', lab.kubeconfig, '--cache-dir', join(home.folder, 'cache'), ...args]);
  return {
    kubeconfig,
    rotawatch,
    kubectl,
    async grant(...flags: string[]) {
      const ran = await rotawatch('rbac', ...flags);
      if (ran.code !== 0) throw new Error(ran.stderr);
      await kubectl('apply', '-f', home.write('rbac.yaml', ran.stdout));
      return ran;
    },
    /** Each apiserver learns of a change to RBAC in its own time. */
    diagnosisWhen: (what: string, holds: (diagnosis) => boolean, more = {}) =>
      until(what, async () => {
        const diagnosis = await diagnose(specOf(more), { openAccess });
        return holds(diagnosis) && diagnosis;
      }),
    /** What a check asks of the cluster, as RBAC sees it. The trust bundles are left out unless `skip` is given. */
    async requests(more = {}): Promise<Action[]> {
      const steps: string[] = [];
      const spec = specOf({ skip: ['trust-bundles'], ...more });
      await observe(spec, { discoverers: discoverersFor(spec), openAccess, trace: (step) => steps.push(step) });
      return steps.flatMap(actionsIn);
    },
  };
}

function actionsIn(step: string): Action[] {
  const [, pod] = /(\S+) by port-forward/.exec(step) ?? [];
  if (pod) return ['get', 'create'].map((verb) => ({ verb, group: '', resource: 'pods/portforward', name: pod }));
  const [, method, path] = /^(GET|POST|DELETE) (\/[^\s?]*?)(?::? |\?)/.exec(step) ?? [];
  if (!path) return [];
  const [, group = '', namespace, resource, name] =
    /^\/(?:api|apis\/([^/]+))\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?$/.exec(path) ?? [];
  // The version, discovery and a review of one's own rights are open to every caller.
  if (resource === 'selfsubjectaccessreviews') return [];
  if (!resource) return path.startsWith('/metrics') ? [{ verb: 'get', resource: path }] : [];
  return [
    {
      verb: { GET: name ? 'get' : 'list', POST: 'create', DELETE: 'delete' }[method],
      group,
      resource,
      namespace,
      name,
    },
  ];
}

/** Runs the command line on a terminal that util-linux's `script` makes. The arguments must need no quoting. */
export async function onTerminal(home: Home, args: string[], env = {}) {
  const command = [process.execPath, await bundle()].map((word) => `'${word}'`).join(' ');
  const child = spawn('script', ['-qec', `${command} ${args.join(' ')}`, '/dev/null'], {
    cwd: home.folder,
    env: { ...process.env, HOME: home.folder, TERM: 'xterm', ...env },
    timeout: 60_000,
    killSignal: 'SIGKILL',
  });
  const [shown, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  return { code, shown };
}

/** Runs `wait` to its timeout, and again with a longer one while a busy machine lets no poll finish. */
export async function polled<T>(wait: (timeout: string) => Promise<T>, seconds = 3): Promise<T> {
  const ran = await wait(`${seconds}s`);
  return seconds < 40 && JSON.stringify(ran).includes('ran out before') ? polled(wait, seconds * 2) : ran;
}
