# Has no right. Its pods' tokens prove to the aggregator which node they run on.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fd-agent
  namespace: faultd
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fd-aggregator
  namespace: faultd
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: faultd-review-tokens
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: faultd-review-tokens
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: faultd-review-tokens}
subjects:
  - {kind: ServiceAccount, name: fd-aggregator, namespace: faultd}
---
# Before Kubernetes 1.30 a review names only the pod, so the aggregator looks up its node.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: faultd-read-pods
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: faultd-read-pods
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: faultd-read-pods}
subjects:
  - {kind: ServiceAccount, name: fd-aggregator, namespace: faultd}
