apiVersion: v1
kind: Namespace
metadata:
  name: faultd
  labels:
    # For the agent. The aggregator meets the restricted standard.
    pod-security.kubernetes.io/enforce: privileged
