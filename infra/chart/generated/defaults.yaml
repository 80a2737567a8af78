# Written by "npm run schema" from shared/model. Do not edit.
areas:
  - nodes
  - etcd
  - webhooks
  - ingress
  - workloads
  - mesh
  - balancers
canaryNamespace: rotawatch
trustedPod:
  namespace: rotawatch-system
  serviceAccount: rotawatch-checker
