# A namespace for delegations: kubectl apply -k deploy/kubernetes/base
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: paddock
resources: [namespace.yaml, rbac.yaml, network-policy.yaml, quota.yaml]
