import { APISERVER, SCHEDULER } from '../../model/cluster.ts';
import type { RemedyTarget } from '../../model/remedy.ts';
import { shellWord } from '../../model/text.ts';

const MANAGED = 'ROSA and OpenShift Dedicated refuse this to customers: there, open a case with Red Hat.';

function operatorLog(component: string): string {
  const deployment = `deployment/${component === SCHEDULER ? 'openshift-' : ''}${component}-operator`;
  return `$ oc -n openshift-${component}-operator logs ${deployment} --tail=100`;
}

export function restartOperator(component: string): string {
  return [
    'The operator makes this copy. Read its log:',
    operatorLog(component),
    `If it is stuck, restart it. ${MANAGED}`,
    `$ oc -n openshift-${component}-operator delete pods --all`,
  ].join('\n');
}

export function redeploy(component: string): string {
  const patch = `'{"spec":{"forceRedeploymentReason":"rotation-'"$(date +%s)"'"}}'`;
  const apiNeedsIt = component === APISERVER || component === 'etcd';
  const outage = apiNeedsIt ? ' On a single-node cluster the API is down for some minutes.' : '';
  return [
    `Force a new revision, which restarts each ${component} in turn. Deleting a mirror pod restarts nothing.${outage} ${MANAGED}`,
    `$ oc patch ${component.replaceAll('-', '')}/cluster --type=merge -p ${patch}`,
  ].join('\n');
}

/** For a certificate that a container of the pod copies to the node, with no rollout. */
export function afterCertSyncer(component: string): (target: RemedyTarget) => string {
  return ({ replicas }) => {
    const pod = replicas.find(({ node }) => node)?.name;
    const pods = pod
      ? shellWord(pod)
      : `-l app=${component === APISERVER || component === SCHEDULER ? 'openshift-' : ''}${component} --prefix`;
    return [
      'The cert-syncer delivers this certificate. Its log may say why it has not:',
      `$ oc -n openshift-${component} logs ${pods} -c ${component}-cert-syncer --tail=50`,
      redeploy(component),
    ].join('\n');
  };
}

export function reissue(namespace: string, name: string, operator: string = APISERVER): string {
  const patch = `'{"metadata":{"annotations":{"auth.openshift.io/certificate-not-after":null}}}'`;
  return [
    'See why the operator has not renewed it:',
    `$ oc get clusteroperator ${operator}`,
    operatorLog(operator),
    `Then ask it to. ${MANAGED}`,
    `$ oc -n ${namespace} patch secret ${name} -p ${patch}`,
  ].join('\n');
}

export function reissueByServiceCa(component: string): string {
  return [
    'See why the service CA has not renewed it:',
    '$ oc get clusteroperator service-ca',
    `If that is well, delete the Secret. A new one is issued, and each ${component} restarts in turn. ${MANAGED}`,
    `$ oc -n openshift-${component} delete secret serving-cert`,
  ].join('\n');
}
