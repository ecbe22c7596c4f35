apiVersion: v1
kind: Service
metadata:
  name: fd-aggregator
spec:
  clusterIP: None
  # With a full disk the aggregator is not ready, but still serves reports and metrics.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: fd-aggregator}
  ports:
    - {name: agents, port: 7440}
    - {name: api, port: 7441}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fd-aggregator
spec:
  serviceName: fd-aggregator
  # Never more: replicas would not share their jobs.
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: fd-aggregator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fd-aggregator}
    spec:
      serviceAccountName: fd-aggregator
      securityContext:
        runAsNonRoot: true
        runAsUser: 7440
        runAsGroup: 7440
        fsGroup: 7440
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fd-aggregator
          image: faultd
          command: [fd-aggregator, --config=/etc/faultd/settings/aggregator.conf]
          env:
            - {name: ASCEND_FD_HOME_PATH, value: /etc/faultd/settings}
            # For fdctl, through kubectl exec.
            - {name: FD_SERVER, value: "https://127.0.0.1:7441"}
            - {name: FD_CA_FILE, value: /etc/faultd/trust/ca.pem}
            - {name: FD_TOKEN_FILE, value: /etc/faultd/trust/admin.token}
          ports:
            - {name: agents, containerPort: 7440}
            - {name: api, containerPort: 7441}
          startupProbe:
            tcpSocket: {port: api}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: api, scheme: HTTPS}
            timeoutSeconds: 5
          # Not /healthz: a restart does not mend a full disk.
          livenessProbe:
            exec:
              command: [fdctl, jobs, --limit=1]
            periodSeconds: 20
            timeoutSeconds: 15
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "4", memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/faultd/settings, readOnly: true}
            - {name: trust, mountPath: /etc/faultd/trust, readOnly: true}
            - {name: state, mountPath: /var/lib/faultd-aggregator}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: settings
          configMap: {name: fd-aggregator}
        - name: trust
          secret: {secretName: fd-aggregator, defaultMode: 0440}
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # The database, and its copy during a backup.
          requests: {storage: 25Gi}
