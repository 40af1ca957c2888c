# Whoever has this role can attach to every pod of the namespace, and mount its secrets. Keep nothing else in it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: paddock
rules:
  - { apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, delete] }
  - { apiGroups: [""], resources: [pods/attach], verbs: [create, get] }
  - { apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list] }
  - { apiGroups: [""], resources: [namespaces], verbs: [get] }
  # Only for paddock doctor:
  - { apiGroups: [""], resources: [resourcequotas], verbs: [list] }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: paddock
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: paddock
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: paddock }
subjects:
  - { kind: ServiceAccount, name: paddock }
