# The rights for --act kubernetes. RBAC cannot limit `patch` to the cordon, the annotation and the condition that faultd
# writes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: faultd-cordon
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: faultd-cordon
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: faultd-cordon}
subjects:
  - {kind: ServiceAccount, name: fd-aggregator, namespace: faultd}
---
# A node's Events belong in this namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: faultd-events
  namespace: default
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: faultd-events
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: faultd-events}
subjects:
  - {kind: ServiceAccount, name: fd-aggregator, namespace: faultd}
