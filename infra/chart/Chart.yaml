# Written by "npm run schema" from package.json. Do not edit.
apiVersion: v2
name: rotawatch
description: "Proves that every certificate in a Kubernetes or OpenShift cluster is rotated on every replica: ingress, webhooks, workloads, meshes, nodes and the control plane"
type: application
version: 0.3.0
appVersion: 0.3.0
