# Has no right until kubernetes.yaml or mindcluster.yaml is applied.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fd-aggregator
  namespace: faultd
automountServiceAccountToken: false
