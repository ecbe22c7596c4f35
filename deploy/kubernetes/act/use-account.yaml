# A patch for ../kustomization.yaml, which gives the aggregator's pod the account's token.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fd-aggregator
spec:
  template:
    spec:
      serviceAccountName: fd-aggregator
      automountServiceAccountToken: true
