# The Secret fd-aggregator and the ConfigMap fd-ca are made by hand; see docs/schedulers.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: faultd
resources:
  - namespace.yaml
  - accounts.yaml
  - aggregator.yaml
  - agent.yaml
images:
  - name: faultd
    newName: faultd
    newTag: latest
configMapGenerator:
  - name: fd-aggregator
    literals:
      - |
        aggregator.conf=
        listen = tls+tcp://0.0.0.0:7440
        http = 0.0.0.0:7441
        trust-dir = /etc/faultd/trust
        kubernetes-agent-account = fd-agent
        state-dir = /var/lib/faultd-aggregator
        #act = kubernetes
        #act = mindcluster
  - name: fd-agent
    literals:
      - |
        agent.conf=
        aggregator = tls+tcp://fd-aggregator.faultd.svc:7440
        ca-file = /etc/faultd/trust/ca.pem
        token-file = /etc/faultd/trust/token
        npu-smi = /host/sbin/npu-smi
        py-spy = /host/sbin/py-spy
