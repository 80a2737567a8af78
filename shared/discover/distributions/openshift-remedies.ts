import { APISERVER, SCHEDULER } from '../../model/cluster.ts';
import { command, type Remedy, type RemedyTarget, type Step } from '../../model/remedy.ts';

const MANAGED = 'ROSA and OpenShift Dedicated refuse this to customers: there, open a case with Red Hat.';

function operatorLog(component: string): Step {
  const deployment = `deployment/${component === SCHEDULER ? 'openshift-' : ''}${component}-operator`;
  return command`oc -n openshift-${component}-operator logs ${deployment} --tail=100`;
}

export function restartOperator(component: string): Remedy {
  return [
    'The operator makes this copy. Read its log:',
    operatorLog(component),
    `If it is stuck, restart it. ${MANAGED}`,
    command`oc -n openshift-${component}-operator delete pods --all`,
  ];
}

export function redeploy(component: string): Remedy {
  const patch = [{ shell: `'{"spec":{"forceRedeploymentReason":"rotation-'"$(date +%s)"'"}}'` }];
  const apiNeedsIt = component === APISERVER || component === 'etcd';
  const outage = apiNeedsIt ? ' On a single-node cluster the API is down for some minutes.' : '';
  return [
    `Force a new revision, which restarts each ${component} in turn. Deleting a mirror pod restarts nothing.${outage} ${MANAGED}`,
    command`oc patch ${component.replaceAll('-', '')}/cluster --type=merge -p ${patch}`,
  ];
}

/** For a certificate that a container of the pod copies to the node, with no rollout. */
export function afterCertSyncer(component: string): (target: RemedyTarget) => Remedy {
  return ({ replicas }) => {
    const pod = replicas.find(({ node }) => node)?.name;
    const app = `${component === APISERVER || component === SCHEDULER ? 'openshift-' : ''}${component}`;
    const pods = pod ?? ['-l', `app=${app}`, '--prefix'];
    return [
      'The cert-syncer delivers this certificate. Its log may say why it has not:',
      command`oc -n openshift-${component} logs ${pods} -c ${component}-cert-syncer --tail=50`,
      ...redeploy(component),
    ];
  };
}

export function reissue(namespace: string, name: string, operator: string = APISERVER): Remedy {
  const patch = '{"metadata":{"annotations":{"auth.openshift.io/certificate-not-after":null}}}';
  return [
    'See why the operator has not renewed it:',
    command`oc get clusteroperator ${operator}`,
    operatorLog(operator),
    `Then ask it to. ${MANAGED}`,
    command`oc -n ${namespace} patch secret ${name} -p ${patch}`,
  ];
}

export function reissueByServiceCa(component: string): Remedy {
  return [
    'See why the service CA has not renewed it:',
    command`oc get clusteroperator service-ca`,
    `If that is well, delete the Secret. A new one is issued, and each ${component} restarts in turn. ${MANAGED}`,
    command`oc -n openshift-${component} delete secret serving-cert`,
  ];
}
