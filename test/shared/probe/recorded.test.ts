import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { profileByPods } from '../../../shared/discover/distributions/detect.ts';
import { PROFILES } from '../../../shared/discover/distributions/index.ts';
import {
  apiServerSchema,
  infrastructureSchema,
  operatorSchema,
} from '../../../shared/discover/distributions/openshift-resources.ts';
import { replicasIn } from '../../../shared/discover/distributions/static-pod-replicas.ts';
import { podSchema } from '../../../shared/kube/resources/pods.ts';
import { describeRecorded, RECORDED } from '../input/files.ts';

const recorded = (path: string) => parse(readFileSync(join(RECORDED, path), 'utf8'));
const found = (profile: string, pods: unknown[]) =>
  PROFILES[profile].components.map((each) =>
    replicasIn(
      pods.map((pod) => podSchema.parse(pod)),
      each.pods,
    ),
  );

// These hold real clusters' addresses, so they go only to code that dials nothing.
describeRecorded('recordings of real clusters', () => {
  test("OpenShift's pods: the right container of several, its restarts, and why it last exited", () => {
    const [apiservers, schedulers, managers] = found(
      'openshift',
      ['scheduler', 'controller-manager'].map((name) => recorded(`openshift/pod-kube-${name}.json`)),
    );
    expect(apiservers).toEqual([]);
    expect(schedulers).toMatchObject([
      {
        node: 'master-0.lab20210707.example.com',
        address: { host: '10.0.88.27', port: 10259 },
        boundToLoopback: false,
        container: {
          restartCount: 13,
          revision: '7',
          ready: true,
          startedAt: Date.parse('2021-07-09T09:19:26Z'),
          configHash: '35f4f810-17b0-4b07-bac5-7b8de3e37726',
          lastTermination: { exitCode: 1, why: 'apiserver-away' },
        },
      },
    ]);
    expect(managers).toMatchObject([{ port: 10257, container: { restartCount: 18, revision: '7' } }]);
  });

  test("OpenShift's resources, with empty and missing fields", () => {
    expect(infrastructureSchema.parse(recorded('openshift/infrastructure.json'))).toEqual({
      external: 'api.lab20210707.example.com',
      internal: 'api-int.lab20210707.example.com',
      hosted: false,
    });
    expect(
      apiServerSchema.parse(recorded('openshift/apiserver.json')).spec.servingCerts.namedCertificates,
    ).toBeUndefined();
    for (const name of ['kubeapiserver', 'kubescheduler', 'kubecontrollermanager']) {
      expect(operatorSchema.parse(recorded(`openshift/${name}-cluster.json`))).toEqual({
        latest: undefined,
        nodeRevisions: '',
      });
    }
  });

  test("a minikube's 25 pods: three replicas, of which two are bound to loopback and elect no leader", () => {
    const { items } = recorded('kubeadm/pods-1.35.yaml');
    expect(profileByPods(items.map((pod) => podSchema.parse(pod)))).toBe('minikube');
    const replicas = found('minikube', items).flat();
    expect(replicas.map(({ port, boundToLoopback, electionOff }) => [port, boundToLoopback, electionOff])).toEqual([
      [8443, false, false],
      [10259, true, true],
      [10257, true, true],
    ]);
  });
});
