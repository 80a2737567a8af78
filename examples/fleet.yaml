# A fleet in three AWS accounts. Each account gets one stack:
#   npx cdk deploy --all -c config=examples/fleet.yaml
# docs/deploying.md explains every part.

notify:
  runbookUrl: https://git.example.com/platform/rotawatch/blob/main/docs/runbook.md
  email:
    # No filter: every alert, the fleet's daily summary, and alarms about rotawatch itself.
    - platform@example.com
    # One team's clusters, with a daily summary of only those.
    - address: payments@example.com
      labels: { team: payments }
    - address: pager@example.com
      severity: critical

accounts:
  - name: production
    id: "111122223333"
    region: us-east-1
    jsonTopic: true
    kmsKeyArn: arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab
    permissionsBoundary: workload-boundary
    reportBucket: example-compliance-reports
    tags: { owner: platform }
    # The clusters that have no network grant port-forward, which synth cannot see.
    acknowledge: no-route-to-pods
    # Private clusters are checked from inside a VPC that can reach them.
    networks:
      - name: payments
        vpcId: vpc-0a1b2c3d4e5f60001
        subnetIds: [subnet-0a1b2c3d4e5f60001, subnet-0a1b2c3d4e5f60002]
        securityGroupIds: [sg-0a1b2c3d4e5f60001]
      - name: datacenter
        vpcId: vpc-0a1b2c3d4e5f60002
        subnetIds: [subnet-0a1b2c3d4e5f60003, subnet-0a1b2c3d4e5f60004]

  - name: staging
    id: "444455556666"
    region: eu-west-1
    schedule: 15m
    acknowledge: no-route-to-pods

  - name: analytics
    id: "777788889999"
    region: us-west-2
    schedule: cron(0/10 * * * ? *)
    topicArn: arn:aws:sns:us-west-2:777788889999:operations
    acknowledge: no-route-to-pods

clusters:
  - name: payments-openshift
    account: production
    network: payments
    secretsManager: clusters/payments-openshift
    labels: { team: payments }
    # Where its load balancers are. An EKS cluster needs no such line.
    aws: { region: us-east-1 }

  - name: datacenter-kubeadm
    account: production
    network: datacenter
    parameter: /clusters/datacenter-kubeadm
    # Being onboarded: its findings are recorded, and nobody is told.
    recordOnly: true

  # EKS needs no stored credential. The stack makes the access entry.
  - name: storefront
    account: production
    eks: storefront

  # Watched from another account. The analytics stack makes this role and its access entry.
  - name: warehouse
    account: production
    eks:
      name: warehouse
      region: us-west-2
      roleArn: arn:aws:iam::777788889999:role/rotawatch-eks

  # Checked by its own pod, from the chart in infra/chart. The stack makes the pod's role and its association.
  - name: checkout
    account: production
    eks: checkout
    inCluster: true

# New clusters join without a deploy.
discover:
  - account: staging
    secretsManager: clusters/
    labels: { stage: staging }

  - account: analytics
    eks:
      tags: { rotawatch: enabled }
