# A namespace for evaluations, and a Job that runs one: kubectl apply -k deploy/kubernetes/eval
# Harbor tasks run as root with six capabilities, which needs the baseline level.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: paddock-eval
resources: [../base, job.yaml]
patches:
  - patch: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: paddock
        labels:
          pod-security.kubernetes.io/enforce: baseline
configMapGenerator:
  - name: paddock
    files: [config.toml]
