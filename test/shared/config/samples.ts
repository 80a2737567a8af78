export const SMALL = `grace: 10m
notify:
  sns: arn:aws:sns:us-east-1:111122223333:alerts
clusters:
  - name: prod
    kubeconfig: prod.kubeconfig
    context: admin
    profile: auto
    labels: { team: platform }
    endpoints:
      - name: public-api
        component: kube-apiserver
        secret: openshift-config/api-cert
        serverName: api.example.com
        addresses: [192.0.2.11:6443, 192.0.2.12:6443]
`;

export const FULL = `grace: { reload: 5m, rollout: 1h }
timeout: 20s
concurrency: 4
state: state.db
strict: true
labels: { fleet: blue }
canary: true
skip: [port-forward]
rules:
  csr-pending: off
  renewal-overdue: { lifeUsed: 90%, severity: critical }
notify:
  email: [oncall@example.com, { address: web@example.com, labels: { team: web }, severity: critical }]
  webhooks:
    - { url: { env: SLACK_URL }, format: slack }
maintenance:
  - { name: patching, days: fri-sun, start: 2:30, duration: 4h, timeZone: Europe/Berlin, labels: { team: web } }
accounts:
  - name: main
    id: 012345678901
    region: eu-west-1
    networks:
      - { name: inside, vpcId: vpc-0a1, subnetIds: [subnet-0a1] }
  - id: 444455556666
    region: us-east-2
    schedule: cron(0/10 8-17 ? * MON-FRI *)
clusters:
  - name: web
    secretsManager: rotawatch/web
    account: main
    network: inside
    labels: { team: web, tier: 1.10 }
    grace: { reload: 2m }
    canary: false
    rules:
      csr-pending: on
      renewal-overdue: { lifeUsed: 0.95 }
  - name: shop
    eks: { name: shop, region: us-west-2, roleArn: "arn:aws:iam::777788889999:role/rotawatch" }
    aws: { region: eu-north-1, roleArn: "arn:aws:iam::777788889999:role/balancers" }
    account: 444455556666
discover:
  - eks: { tags: { watch: "yes" } }
    account: main
    recordOnly: true
`;
