# docs/helm.md in the rotawatch package describes these values.

image:
  # No image is published. Build one, push it to your registry, and name it here.
  repository: rotawatch
  # By default the chart's version.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The objects' name, by default RELEASE-checker.
fullnameOverride: ""

# What notices and reports call this cluster, by default in-cluster. History is kept under it.
clusterName: ""
# The time between checks.
every: 5m
logFormat: text

# The settings of rotawatch.yaml. A change takes no restart. Write a secret as { env: NAME }.
# Slack, JSON and SNS receivers get a summary daily at 08:00 UTC. To change that, set reportSchedule here: cron(...) or "off".
config: {}
# In place of config: a ConfigMap of yours, with the key rotawatch.yaml.
existingConfigMap: ""

# Variables from existing Secrets, such as [{ secretRef: { name: rotawatch-webhooks } }].
envFrom: []
extraEnv: []
# For files that config names, such as CAs.
extraVolumes: []
extraVolumeMounts: []

persistence:
  # Without it, history, silences and open findings end with the pod.
  enabled: true
  existingClaim: ""
  # By default the cluster's default class.
  storageClass: ""
  size: 2Gi

# With a table, the pod reports to a stack and takes its settings from there. It then has no config and no volume.
reportTo:
  # The table's ARN, or its name with a region.
  table: ""
  region: ""
  # The cluster's name in the stack's rotawatch.yaml, by default clusterName.
  cluster: ""
  # The pod's role, for IRSA. Pod Identity needs none.
  roleArn: ""

serviceAccount:
  create: true
  # By default the objects' name. With reportTo it is rotawatch-checker, which the stack's role trusts.
  name: ""
  annotations: {}

rbac:
  create: true
  # These mean what the flags of "rotawatch rbac" do. docs/security.md says what each exposes.
  profile: auto
  # By default the areas that config.cover names, or else all.
  cover: []
  # The control plane's serving Secrets, and those of endpoints, by name.
  secrets: true
  clientSecrets: false
  # To the control plane's pods. Nothing else reaches a scheduler that binds to loopback.
  portForward: false
  trustBundles: false
  # Lists of namespaces, or ["*"].
  secretsIn: []
  routesIn: []
  portForwardIn: []

  # The chart reads these from config. Repeat them here if the settings are a stack's or in existingConfigMap.
  canary: false
  kubeletMetrics: false
  # Each has a service, a secret or both, as namespace/name.
  endpoints: []

  # Helm asks the cluster for these. Give them where it has no cluster to ask, as under "helm template" and Argo CD.
  # The Secrets of OpenShift's named certificates, in the order in which APIServer cluster lists them.
  namedCertificates: []
  # The pods to which portForward is limited.
  controlPlanePods: []
  # The ConfigMaps that OpenShift's routers name under clientTLS.
  routerClientCas: []
  # The ConfigMaps that BackendTLSPolicies name, as namespace/name.
  backendCas: []

  # The names of ingress controllers' ConfigMaps, where those are not the usual ones.
  controllerConfigMaps: []
  # Rules of RBAC. One with a namespace is granted only there.
  extraRules: []

serviceMonitor:
  enabled: false
  # Those by which your Prometheus selects ServiceMonitors.
  labels: {}
  interval: 1m

prometheusRule:
  enabled: false
  labels: {}
  # The label "job" of the metrics, by default the one that the chart's ServiceMonitor gives them.
  job: ""
  # Turn this group off if notices reach the same people.
  findings: true
  itself: true

grafanaDashboard:
  enabled: false
  # By default grafana_dashboard: "1", which Grafana's sidecar looks for.
  labels: {}
  annotations: {}

networkPolicy:
  enabled: false
  # Peers, as a NetworkPolicy writes them.
  scraper:
    - namespaceSelector:
        matchExpressions:
          - key: kubernetes.io/metadata.name
            operator: In
            values: [monitoring, openshift-user-workload-monitoring]
      podSelector:
        matchLabels:
          app.kubernetes.io/name: prometheus
  from: []

# A check of 2,830 certificates takes 315 MB. The limit leaves room for a command beside it.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi

# Added to the chart's own, which passes restricted pod security.
podSecurityContext: {}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
