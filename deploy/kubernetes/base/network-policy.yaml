apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-sandboxes
spec:
  podSelector:
    matchLabels:
      paddock.role: sandbox
  policyTypes: [Ingress, Egress]
