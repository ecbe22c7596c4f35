# The rights for --act mindcluster.
#
# Public faults get a namespace of their own, named after the aggregator's. The right to write ConfigMaps in that one
# would reach the settings of the privileged agents.
apiVersion: v1
kind: Namespace
metadata:
  name: faultd-faults
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: faultd-public-faults
  namespace: faultd-faults
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: faultd-public-faults
  namespace: faultd-faults
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: faultd-public-faults}
subjects:
  - {kind: ServiceAccount, name: fd-aggregator, namespace: faultd}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: faultd-receipt
  namespace: cluster-system
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [statistic-fault-info], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: faultd-receipt
  namespace: cluster-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: faultd-receipt}
subjects:
  - {kind: ServiceAccount, name: fd-aggregator, namespace: faultd}
---
# ClusterD takes a fault of a node that does not exist, so faultd looks first.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: faultd-read-nodes
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: faultd-read-nodes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: faultd-read-nodes}
subjects:
  - {kind: ServiceAccount, name: fd-aggregator, namespace: faultd}
