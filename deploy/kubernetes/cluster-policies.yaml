# Lets Paddock see whether a cluster-wide policy allows what its own NetworkPolicy denies:
# kubectl apply -f deploy/kubernetes/cluster-policies.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: paddock-cluster-policies
rules:
  - { apiGroups: [policy.networking.k8s.io], resources: [adminnetworkpolicies, clusternetworkpolicies], verbs: [list] }
  - { apiGroups: [crd.projectcalico.org], resources: [globalnetworkpolicies], verbs: [list] }
  - { apiGroups: [cilium.io], resources: [ciliumclusterwidenetworkpolicies], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: paddock-cluster-policies
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: paddock-cluster-policies }
subjects:
  - { kind: ServiceAccount, name: paddock, namespace: paddock }
  - { kind: ServiceAccount, name: paddock, namespace: paddock-eval }
