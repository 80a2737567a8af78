# Written by "npm run schema" from the discoverers' declarations. Do not edit.
permissions:
  - purpose: recognise OpenShift, and learn its load balancers' names
    tier: base
    rule:
      apiGroups:
        - config.openshift.io
      resources:
        - infrastructures
      verbs:
        - get
      resourceNames:
        - cluster
    profiles:
      - openshift
      - hosted-openshift
  - purpose: find the named certificates
    tier: base
    rule:
      apiGroups:
        - config.openshift.io
      resources:
        - apiservers
      verbs:
        - get
      resourceNames:
        - cluster
    profiles:
      - openshift
  - purpose: read each replica's start time, 401s and leadership
    tier: base
    rule:
      nonResourceURLs:
        - /metrics
      verbs:
        - get
    profiles:
      - openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - generic
  - purpose: read an apiserver's start time without its megabytes of metrics
    tier: base
    rule:
      nonResourceURLs:
        - /metrics/slis
      verbs:
        - get
    profiles:
      - openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - generic
  - purpose: give more time to a node that is being updated
    tier: base
    rule:
      apiGroups:
        - ""
      resources:
        - nodes
      verbs:
        - get
    profiles:
      - openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
  - purpose: find the requests of nodes that nobody has approved
    tier: base
    rule:
      apiGroups:
        - certificates.k8s.io
      resources:
        - certificatesigningrequests
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
  - purpose: find the replicas and their restarts
    tier: base
    namespace: openshift-kube-apiserver
    rule:
      apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
    profiles:
      - openshift
  - purpose: give more time to a rollout that advances
    tier: base
    rule:
      apiGroups:
        - operator.openshift.io
      resources:
        - kubeapiservers
      verbs:
        - get
      resourceNames:
        - cluster
    profiles:
      - openshift
  - purpose: read why the latest revision was made, from revision-status-N
    tier: base
    namespace: openshift-kube-apiserver
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
    profiles:
      - openshift
  - purpose: find the replicas and their restarts
    tier: base
    namespace: openshift-kube-scheduler
    rule:
      apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
    profiles:
      - openshift
  - purpose: give more time to a rollout that advances
    tier: base
    rule:
      apiGroups:
        - operator.openshift.io
      resources:
        - kubeschedulers
      verbs:
        - get
      resourceNames:
        - cluster
    profiles:
      - openshift
  - purpose: read why the latest revision was made, from revision-status-N
    tier: base
    namespace: openshift-kube-scheduler
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
    profiles:
      - openshift
  - purpose: see that there is a leader
    tier: base
    namespace: openshift-kube-scheduler
    rule:
      apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - get
      resourceNames:
        - kube-scheduler
    profiles:
      - openshift
  - purpose: find the leader where there is no Lease
    tier: base
    namespace: openshift-kube-scheduler
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - kube-scheduler
    profiles:
      - openshift
  - purpose: verify replicas against the CAs that their clients use
    tier: base
    namespace: openshift-service-ca
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - signing-cabundle
    profiles:
      - openshift
  - purpose: find the replicas and their restarts
    tier: base
    namespace: openshift-kube-controller-manager
    rule:
      apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
    profiles:
      - openshift
  - purpose: give more time to a rollout that advances
    tier: base
    rule:
      apiGroups:
        - operator.openshift.io
      resources:
        - kubecontrollermanagers
      verbs:
        - get
      resourceNames:
        - cluster
    profiles:
      - openshift
  - purpose: read why the latest revision was made, from revision-status-N
    tier: base
    namespace: openshift-kube-controller-manager
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
    profiles:
      - openshift
  - purpose: see that there is a leader
    tier: base
    namespace: kube-system
    rule:
      apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - get
      resourceNames:
        - kube-controller-manager
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
  - purpose: find the leader where there is no Lease
    tier: base
    namespace: kube-system
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - kube-controller-manager
    profiles:
      - openshift
  - purpose: know which serving certificate is the current one
    tier: secrets
    namespace: openshift-kube-apiserver
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - localhost-serving-cert-certkey
        - service-network-serving-certkey
        - external-loadbalancer-serving-certkey
        - internal-loadbalancer-serving-certkey
        - localhost-recovery-serving-certkey
    profiles:
      - openshift
  - purpose: know which serving certificate is the current one
    tier: secrets
    namespace: openshift-kube-scheduler
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - serving-cert
    profiles:
      - openshift
  - purpose: know which serving certificate is the current one
    tier: secrets
    namespace: openshift-kube-controller-manager
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - serving-cert
    profiles:
      - openshift
  - purpose: follow the apiserver's client certificates and the signer of the kubelets' certificates
    tier: client-secrets
    namespace: openshift-kube-apiserver
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - aggregator-client
        - kubelet-client
        - etcd-client
    profiles:
      - openshift
  - purpose: follow the apiserver's client certificates and the signer of the kubelets' certificates
    tier: client-secrets
    namespace: openshift-config
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - etcd-client
    profiles:
      - openshift
  - purpose: follow the apiserver's client certificates and the signer of the kubelets' certificates
    tier: client-secrets
    namespace: openshift-kube-controller-manager-operator
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - csr-signer
    profiles:
      - openshift
  - purpose: follow the apiserver's client certificates and the signer of the kubelets' certificates
    tier: client-secrets
    namespace: openshift-kube-controller-manager
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - csr-signer
    profiles:
      - openshift
  - purpose: follow the scheduler's and the controller manager's client certificates
    tier: client-secrets
    namespace: openshift-config-managed
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - kube-scheduler-client-cert-key
        - kube-controller-manager-client-cert-key
    profiles:
      - openshift
  - purpose: follow the scheduler's and the controller manager's client certificates
    tier: client-secrets
    namespace: openshift-kube-scheduler
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - kube-scheduler-client-cert-key
    profiles:
      - openshift
  - purpose: follow the scheduler's and the controller manager's client certificates
    tier: client-secrets
    namespace: openshift-kube-controller-manager
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - kube-controller-manager-client-cert-key
    profiles:
      - openshift
  - purpose: reach a replica whose port is firewalled or bound to loopback
    tier: port-forward
    podLabels:
      - app=openshift-kube-apiserver
    namespace: openshift-kube-apiserver
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - openshift
  - purpose: reach a replica whose port is firewalled or bound to loopback
    tier: port-forward
    podLabels:
      - app=openshift-kube-scheduler
    namespace: openshift-kube-scheduler
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - openshift
  - purpose: reach a replica whose port is firewalled or bound to loopback
    tier: port-forward
    podLabels:
      - app=kube-controller-manager
    namespace: openshift-kube-controller-manager
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - openshift
  - purpose: prove that the scheduler works, with a pod that never runs
    tier: canary
    each: canary
    namespace: $namespace
    rule:
      apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - create
        - get
        - list
        - delete
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: follow CA bundles from their sources to their copies
    tier: trust-bundles
    namespace: kube-system
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - kube-root-ca.crt
        - extension-apiserver-authentication
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
  - purpose: follow CA bundles from their sources to their copies
    tier: trust-bundles
    namespace: openshift-kube-apiserver
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - client-ca
        - aggregator-client-ca
    profiles:
      - openshift
  - purpose: follow CA bundles from their sources to their copies
    tier: trust-bundles
    namespace: openshift-config-managed
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - kube-apiserver-client-ca
        - kube-apiserver-aggregator-client-ca
        - service-ca
    profiles:
      - openshift
  - purpose: follow CA bundles from their sources to their copies
    tier: trust-bundles
    namespace: openshift-kube-controller-manager
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - client-ca
        - aggregator-client-ca
    profiles:
      - openshift
  - purpose: follow CA bundles from their sources to their copies
    tier: trust-bundles
    namespace: openshift-service-ca
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - signing-cabundle
    profiles:
      - openshift
  - purpose: find the pods behind an endpoint's Service
    tier: base
    each: endpoint-service
    namespace: $namespace
    rule:
      apiGroups:
        - ""
      resources:
        - services
      verbs:
        - get
      resourceNames:
        - $name
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the pods behind an endpoint's Service
    tier: base
    each: endpoint-service
    namespace: $namespace
    rule:
      apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: reach a Service's pods from outside the cluster's network
    tier: port-forward
    each: endpoint-service
    namespace: $namespace
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the certificates that cert-manager keeps, and see whether it renews them
    tier: further-kinds
    each: endpoint-secret
    namespace: $namespace
    rule:
      apiGroups:
        - cert-manager.io
      resources:
        - certificates
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know what a Secret of cert-manager holds without reading it
    tier: further-kinds
    each: endpoint-secret
    namespace: $namespace
    rule:
      apiGroups:
        - cert-manager.io
      resources:
        - certificaterequests
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know which certificate a configured endpoint should serve
    tier: endpoints
    each: endpoint-secret
    namespace: $namespace
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - $name
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the certificates that cert-manager keeps, and see whether it renews them
    tier: further-kinds
    each: endpoint-without-ca
    namespace: $namespace
    rule:
      apiGroups:
        - cert-manager.io
      resources:
        - certificates
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know what a Secret of cert-manager holds without reading it
    tier: further-kinds
    each: endpoint-without-ca
    namespace: $namespace
    rule:
      apiGroups:
        - cert-manager.io
      resources:
        - certificaterequests
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: verify servers against the bundle of OpenShift's service CA
    tier: further-kinds
    each: endpoint-without-ca
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - signing-cabundle
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know which certificate a configured endpoint should serve
    tier: endpoints
    each: endpoint-without-ca
    namespace: $namespace
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - $name
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know which named certificate is the current one
    tier: secrets
    each: named-certificate
    namespace: openshift-config
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - $name
    profiles:
      - openshift
  - purpose: know which named certificate is the current one
    tier: secrets
    each: named-certificate
    namespace: openshift-kube-apiserver
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - user-serving-cert-$index
    profiles:
      - openshift
  - purpose: see that there is a leader
    tier: base
    namespace: kube-system
    rule:
      apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - get
      resourceNames:
        - kube-scheduler
    profiles:
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
  - purpose: read each replica's start time, 401s and leadership
    tier: base
    each: endpoint-of-kube-apiserver
    rule:
      nonResourceURLs:
        - /metrics
      verbs:
        - get
    profiles:
      - hosted-openshift
      - eks
      - managed
      - none
  - purpose: read an apiserver's start time without its megabytes of metrics
    tier: base
    each: endpoint-of-kube-apiserver
    rule:
      nonResourceURLs:
        - /metrics/slis
      verbs:
        - get
    profiles:
      - hosted-openshift
      - eks
      - managed
      - none
  - purpose: read each replica's start time, 401s and leadership
    tier: base
    each: endpoint-of-kube-scheduler
    rule:
      nonResourceURLs:
        - /metrics
      verbs:
        - get
    profiles:
      - hosted-openshift
      - eks
      - managed
      - none
  - purpose: read each replica's start time, 401s and leadership
    tier: base
    each: endpoint-of-kube-controller-manager
    rule:
      nonResourceURLs:
        - /metrics
      verbs:
        - get
    profiles:
      - hosted-openshift
      - eks
      - managed
      - none
  - purpose: find the replicas and their restarts
    tier: base
    namespace: kube-system
    rule:
      apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
    profiles:
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
  - purpose: reach a replica whose port is firewalled or bound to loopback
    tier: port-forward
    podLabels:
      - component=kube-apiserver
      - component=kube-scheduler
      - component=kube-controller-manager
    namespace: kube-system
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - kubeadm
      - rke2
      - minikube
  - purpose: reach a replica whose port is firewalled or bound to loopback
    tier: port-forward
    podLabels:
      - k8s-app=kube-apiserver
      - component=kube-apiserver
      - k8s-app=kube-scheduler
      - component=kube-scheduler
      - k8s-app=kube-controller-manager
      - component=kube-controller-manager
    namespace: kube-system
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - talos
  - purpose: reach a replica whose port is firewalled or bound to loopback
    tier: port-forward
    podLabels:
      - k8s-app=kube-apiserver
      - k8s-app=kube-scheduler
      - k8s-app=kube-controller-manager
    namespace: kube-system
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - kops
  - purpose: find the apiservers
    tier: base
    namespace: default
    rule:
      apiGroups:
        - discovery.k8s.io
      resources:
        - endpointslices
      verbs:
        - get
      resourceNames:
        - kubernetes
    profiles:
      - k3s
      - generic
  - purpose: find the apiservers
    tier: base
    namespace: default
    rule:
      apiGroups:
        - ""
      resources:
        - endpoints
      verbs:
        - get
      resourceNames:
        - kubernetes
    profiles:
      - k3s
      - generic
  - purpose: know which serving certificate is the current one
    tier: secrets
    namespace: kube-system
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
      resourceNames:
        - k3s-serving
    profiles:
      - k3s
  - purpose: read the 401s of kube-scheduler
    tier: base
    rule:
      apiGroups:
        - metrics.eks.amazonaws.com
      resources:
        - ksh/metrics
      verbs:
        - get
      resourceNames:
        - container
    profiles:
      - eks
  - purpose: read the 401s of kube-controller-manager
    tier: base
    rule:
      apiGroups:
        - metrics.eks.amazonaws.com
      resources:
        - kcm/metrics
      verbs:
        - get
      resourceNames:
        - container
    profiles:
      - eks
  - purpose: tell which distribution this is
    tier: base
    namespace: kube-system
    rule:
      apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
    profiles:
      - generic
  - purpose: find the kubelets
    tier: base
    area: nodes
    rule:
      apiGroups:
        - ""
      resources:
        - nodes
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know which certificate was issued to a kubelet
    tier: base
    area: nodes
    rule:
      apiGroups:
        - certificates.k8s.io
      resources:
        - certificatesigningrequests
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: see that a kubelet fails to renew its certificates, as the setting kubeletMetrics asks
    tier: base
    area: nodes
    each: kubelet-metrics
    rule:
      apiGroups:
        - ""
      resources:
        - nodes/metrics
      verbs:
        - get
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: choose namespaces by their labels
    tier: base
    area: nodes
    each: namespace-labels
    rule:
      apiGroups:
        - ""
      resources:
        - namespaces
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the members of etcd
    tier: base
    area: etcd
    namespace: openshift-etcd
    rule:
      apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
    profiles:
      - openshift
  - purpose: verify the members of etcd against the CAs that their clients use
    tier: base
    area: etcd
    namespace: openshift-etcd
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - etcd-ca-bundle
    profiles:
      - openshift
  - purpose: reach a member of etcd whose port is firewalled
    tier: port-forward
    area: etcd
    podLabels:
      - app=etcd
    namespace: openshift-etcd
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - openshift
  - purpose: know which certificate an Ingress, a webhook or a pod should serve, and whether its key matches
    tier: secrets-in
    area: etcd
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
    profiles:
      - openshift
  - purpose: choose namespaces by their labels
    tier: base
    area: etcd
    each: namespace-labels
    rule:
      apiGroups:
        - ""
      resources:
        - namespaces
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the members of etcd
    tier: base
    area: etcd
    namespace: kube-system
    rule:
      apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
    profiles:
      - kubeadm
      - rke2
      - kops
      - minikube
      - generic
  - purpose: reach a member of etcd whose port is firewalled
    tier: port-forward
    area: etcd
    podLabels:
      - component=etcd
    namespace: kube-system
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - kubeadm
      - rke2
      - minikube
      - generic
  - purpose: reach a member of etcd whose port is firewalled
    tier: port-forward
    area: etcd
    podLabels:
      - k8s-app=etcd-manager-main
      - k8s-app=etcd-manager-events
    namespace: kube-system
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - kops
  - purpose: find validating webhooks, and the CAs that the apiserver trusts for them
    tier: base
    area: webhooks
    rule:
      apiGroups:
        - admissionregistration.k8s.io
      resources:
        - validatingwebhookconfigurations
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find mutating webhooks, and the CAs that the apiserver trusts for them
    tier: base
    area: webhooks
    rule:
      apiGroups:
        - admissionregistration.k8s.io
      resources:
        - mutatingwebhookconfigurations
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find conversion webhooks, and the CAs that the apiserver trusts for them
    tier: base
    area: webhooks
    rule:
      apiGroups:
        - apiextensions.k8s.io
      resources:
        - customresourcedefinitions
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find aggregated APIs, and the CAs that the apiserver trusts for them
    tier: base
    area: webhooks
    rule:
      apiGroups:
        - apiregistration.k8s.io
      resources:
        - apiservices
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: count the apiserver's failed calls to webhooks whose pods cannot be seen
    tier: base
    area: webhooks
    rule:
      nonResourceURLs:
        - /metrics
      verbs:
        - get
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the pods behind a webhook
    tier: base
    area: webhooks
    rule:
      apiGroups:
        - ""
      resources:
        - services
      verbs:
        - get
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the pods behind a webhook, and the Secret that they mount
    tier: base
    area: webhooks
    rule:
      apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the certificates that cert-manager keeps, and see whether it renews them
    tier: base
    area: webhooks
    rule:
      apiGroups:
        - cert-manager.io
      resources:
        - certificates
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know what a Secret of cert-manager holds without reading it
    tier: base
    area: webhooks
    rule:
      apiGroups:
        - cert-manager.io
      resources:
        - certificaterequests
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know which certificate an Ingress, a webhook or a pod should serve, and whether its key matches
    tier: secrets-in
    area: webhooks
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: reach pods from outside the cluster's network
    tier: port-forward-in
    area: webhooks
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: choose namespaces by their labels
    tier: base
    area: webhooks
    each: namespace-labels
    rule:
      apiGroups:
        - ""
      resources:
        - namespaces
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: follow CA bundles from their sources to their copies
    tier: trust-bundles
    area: webhooks
    namespace: openshift-service-ca
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - signing-cabundle
    profiles:
      - hosted-openshift
  - purpose: find their hosts and Secrets
    tier: base
    area: ingress
    rule:
      apiGroups:
        - networking.k8s.io
      resources:
        - ingresses
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the pods of ingress controllers
    tier: base
    area: ingress
    rule:
      apiGroups:
        - networking.k8s.io
      resources:
        - ingressclasses
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find their listeners and Secrets
    tier: base
    area: ingress
    rule:
      apiGroups:
        - gateway.networking.k8s.io
      resources:
        - gateways
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the pods of ingress controllers
    tier: base
    area: ingress
    rule:
      apiGroups:
        - gateway.networking.k8s.io
      resources:
        - gatewayclasses
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find OpenShift's routers
    tier: base
    area: ingress
    rule:
      apiGroups:
        - operator.openshift.io
      resources:
        - ingresscontrollers
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the pods of ingress controllers
    tier: base
    area: ingress
    rule:
      apiGroups:
        - ""
      resources:
        - services
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find where Routes may be read
    tier: base
    area: ingress
    rule:
      apiGroups:
        - ""
      resources:
        - namespaces
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the pods of ingress controllers
    tier: base
    area: ingress
    rule:
      apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know whether an ingress controller expects a PROXY header
    tier: base
    area: ingress
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - haproxy-ingress
        - haproxy-kubernetes-ingress
        - ingress-nginx-controller
        - nginx-configuration
        - rke2-ingress-nginx-controller
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the certificates that cert-manager keeps, and see whether it renews them
    tier: base
    area: ingress
    rule:
      apiGroups:
        - cert-manager.io
      resources:
        - certificates
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know what a Secret of cert-manager holds without reading it
    tier: base
    area: ingress
    rule:
      apiGroups:
        - cert-manager.io
      resources:
        - certificaterequests
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find their hosts and Secrets
    tier: further-kinds
    area: ingress
    rule:
      apiGroups:
        - gateway.networking.k8s.io
      resources:
        - listenersets
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find their hosts and Secrets
    tier: further-kinds
    area: ingress
    rule:
      apiGroups:
        - networking.istio.io
      resources:
        - gateways
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find their hosts and Secrets
    tier: further-kinds
    area: ingress
    rule:
      apiGroups:
        - traefik.io
      resources:
        - ingressroutes
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find their hosts and Secrets
    tier: further-kinds
    area: ingress
    rule:
      apiGroups:
        - traefik.io
      resources:
        - ingressroutetcps
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find their hosts and Secrets
    tier: further-kinds
    area: ingress
    rule:
      apiGroups:
        - traefik.io
      resources:
        - tlsstores
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find their hosts and Secrets
    tier: further-kinds
    area: ingress
    rule:
      apiGroups:
        - k8s.nginx.org
      resources:
        - virtualservers
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find their hosts and Secrets
    tier: further-kinds
    area: ingress
    rule:
      apiGroups:
        - projectcontour.io
      resources:
        - httpproxies
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know which certificate an Ingress, a webhook or a pod should serve, and whether its key matches
    tier: secrets-in
    area: ingress
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: follow the certificates of Routes
    tier: routes-in
    area: ingress
    rule:
      apiGroups:
        - route.openshift.io
      resources:
        - routes
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: reach pods from outside the cluster's network
    tier: port-forward-in
    area: ingress
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: choose namespaces by their labels
    tier: base
    area: ingress
    each: namespace-labels
    rule:
      apiGroups:
        - ""
      resources:
        - namespaces
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know whether an ingress controller expects a PROXY header
    tier: base
    area: ingress
    each: controller-config-map
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - $name
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: follow CA bundles from their sources to their copies
    tier: trust-bundles
    area: ingress
    each: router-client-ca
    namespace: openshift-config
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - $name
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the certificates that cert-manager keeps, and see whether it renews them
    tier: base
    area: workloads
    rule:
      apiGroups:
        - cert-manager.io
      resources:
        - certificates
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know what a Secret of cert-manager holds without reading it
    tier: base
    area: workloads
    rule:
      apiGroups:
        - cert-manager.io
      resources:
        - certificaterequests
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know which ports speak TLS, and which Secrets the service CA keeps
    tier: base
    area: workloads
    rule:
      apiGroups:
        - ""
      resources:
        - services
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the pods that serve or mount a certificate, or are in a mesh
    tier: base
    area: workloads
    rule:
      apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know which Services a Gateway calls by TLS, and which CAs it trusts for them
    tier: further-kinds
    area: workloads
    rule:
      apiGroups:
        - gateway.networking.k8s.io
      resources:
        - backendtlspolicies
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: verify servers against the bundle of OpenShift's service CA
    tier: further-kinds
    area: workloads
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - signing-cabundle
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: follow CA bundles from their sources to their copies
    tier: trust-bundles
    area: workloads
    namespace: kube-system
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - kube-root-ca.crt
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: follow CA bundles from their sources to their copies
    tier: trust-bundles
    area: workloads
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: follow CA bundles from their sources to their copies
    tier: trust-bundles
    area: workloads
    rule:
      apiGroups:
        - trust.cert-manager.io
      resources:
        - bundles
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know which certificate an Ingress, a webhook or a pod should serve, and whether its key matches
    tier: secrets-in
    area: workloads
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: reach pods from outside the cluster's network
    tier: port-forward-in
    area: workloads
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: choose namespaces by their labels
    tier: base
    area: workloads
    each: namespace-labels
    rule:
      apiGroups:
        - ""
      resources:
        - namespaces
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: verify backends against the CAs of their BackendTLSPolicy
    tier: further-kinds
    area: workloads
    each: backend-ca
    namespace: $namespace
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - $name
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: follow CA bundles from their sources to their copies
    tier: trust-bundles
    area: workloads
    namespace: openshift-service-ca
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - signing-cabundle
    profiles:
      - hosted-openshift
  - purpose: find the pods that serve or mount a certificate, or are in a mesh
    tier: base
    area: mesh
    rule:
      apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: read Linkerd's trust anchors
    tier: base
    area: mesh
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - linkerd-identity-trust-roots
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: follow Istio's roots to their copy in each namespace
    tier: base
    area: mesh
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
        - list
      resourceNames:
        - istio-ca-root-cert
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the certificates that cert-manager keeps, and see whether it renews them
    tier: base
    area: mesh
    rule:
      apiGroups:
        - cert-manager.io
      resources:
        - certificates
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know what a Secret of cert-manager holds without reading it
    tier: base
    area: mesh
    rule:
      apiGroups:
        - cert-manager.io
      resources:
        - certificaterequests
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know in which namespaces istiod keeps a copy of its roots
    tier: further-kinds
    area: mesh
    rule:
      apiGroups:
        - ""
      resources:
        - configmaps
      verbs:
        - get
      resourceNames:
        - istio
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: know which certificate an Ingress, a webhook or a pod should serve, and whether its key matches
    tier: secrets-in
    area: mesh
    rule:
      apiGroups:
        - ""
      resources:
        - secrets
      verbs:
        - get
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: reach pods from outside the cluster's network
    tier: port-forward-in
    area: mesh
    rule:
      apiGroups:
        - ""
      resources:
        - pods/portforward
      verbs:
        - get
        - create
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: choose namespaces by their labels
    tier: base
    area: mesh
    each: namespace-labels
    rule:
      apiGroups:
        - ""
      resources:
        - namespaces
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find load balancers and their hosts
    tier: base
    area: balancers
    rule:
      apiGroups:
        - networking.k8s.io
      resources:
        - ingresses
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find load balancers and their hosts
    tier: base
    area: balancers
    rule:
      apiGroups:
        - networking.k8s.io
      resources:
        - ingressclasses
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find load balancers and their hosts
    tier: base
    area: balancers
    rule:
      apiGroups:
        - gateway.networking.k8s.io
      resources:
        - gateways
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find load balancers and their hosts
    tier: base
    area: balancers
    rule:
      apiGroups:
        - gateway.networking.k8s.io
      resources:
        - gatewayclasses
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find load balancers and their hosts
    tier: base
    area: balancers
    rule:
      apiGroups:
        - ""
      resources:
        - services
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the certificates that a class names
    tier: further-kinds
    area: balancers
    rule:
      apiGroups:
        - elbv2.k8s.aws
      resources:
        - ingressclassparams
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: find the certificates that a class names
    tier: further-kinds
    area: balancers
    rule:
      apiGroups:
        - eks.amazonaws.com
      resources:
        - ingressclassparams
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
  - purpose: choose namespaces by their labels
    tier: base
    area: balancers
    each: namespace-labels
    rule:
      apiGroups:
        - ""
      resources:
        - namespaces
      verbs:
        - list
    profiles:
      - openshift
      - hosted-openshift
      - kubeadm
      - rke2
      - talos
      - kops
      - minikube
      - k3s
      - eks
      - managed
      - generic
      - none
