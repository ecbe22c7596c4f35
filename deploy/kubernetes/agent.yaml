apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fd-agent
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: fd-agent}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fd-agent}
    spec:
      nodeSelector: {faultd/agent: "true"}
      # A node that is tainted for a fault needs its agent most.
      tolerations:
        - operator: Exists
      priorityClassName: system-node-critical
      serviceAccountName: fd-agent
      automountServiceAccountToken: false
      # The kernel's process connector answers only in the host's pid and network namespaces.
      hostPID: true
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      containers:
        - name: fd-agent
          image: faultd
          command:
            - fd-agent
            - --config=/etc/faultd/settings/agent.conf
            - --node=$(NODE)
          env:
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - {name: ASCEND_FD_HOME_PATH, value: /etc/faultd/settings}
            - name: LD_LIBRARY_PATH
              value: /usr/local/Ascend/driver/lib64/common:/usr/local/Ascend/driver/lib64/driver:/usr/local/Ascend/driver/lib64
          # A wrong token or address then shows in `kubectl get pods`.
          readinessProbe:
            exec:
              command:
                - sh
                - -c
                - fd-agent --check --config=/etc/faultd/settings/agent.conf --node="$NODE"
            # Seldom, since each check costs the aggregator a TLS handshake.
            periodSeconds: 300
            timeoutSeconds: 30
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            # The driver gives its NPUs to any other container that opens them, so there the agent does not ask it.
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: settings, mountPath: /etc/faultd/settings, readOnly: true}
            - {name: trust, mountPath: /etc/faultd/trust, readOnly: true}
            - {name: state, mountPath: /var/lib/faultd-agent}
            - {name: logs, mountPath: /var/log, readOnly: true}
            - {name: crash-dumps, mountPath: /var/crash, readOnly: true}
            - {name: journal, mountPath: /run/log/journal, readOnly: true}
            - {name: machine-id, mountPath: /etc/machine-id, readOnly: true}
            - {name: docker-logs, mountPath: /var/lib/docker/containers, readOnly: true}
            - {name: driver, mountPath: /usr/local/Ascend/driver, readOnly: true}
            - {name: dcmi, mountPath: /usr/local/dcmi, readOnly: true}
            - {name: npu-smi, mountPath: /host/sbin, readOnly: true}
            - {name: ports, mountPath: /etc/hccn.conf, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: fd-agent}
        - name: trust
          projected:
            defaultMode: 0400
            sources:
              - configMap: {name: fd-ca}
              # It ends with the pod. A day's life lets the agent outlast hours without the API server.
              - serviceAccountToken: {audience: faultd, expirationSeconds: 86400, path: token}
        - name: state
          hostPath: {path: /var/lib/faultd-agent, type: DirectoryOrCreate}
        - name: logs
          hostPath: {path: /var/log, type: Directory}
        - name: crash-dumps
          hostPath: {path: /var/crash, type: DirectoryOrCreate}
        - name: journal
          hostPath: {path: /run/log/journal, type: DirectoryOrCreate}
        - name: machine-id
          hostPath: {path: /etc/machine-id, type: File}
        - name: docker-logs
          hostPath: {path: /var/lib/docker/containers, type: DirectoryOrCreate}
        - name: driver
          hostPath: {path: /usr/local/Ascend/driver, type: Directory}
        - name: dcmi
          hostPath: {path: /usr/local/dcmi, type: DirectoryOrCreate}
        - name: npu-smi
          hostPath: {path: /usr/local/sbin, type: Directory}
        - name: ports
          hostPath: {path: /etc/hccn.conf, type: FileOrCreate}
