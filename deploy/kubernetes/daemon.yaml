# An active daemon and a standby on one volume. Only the active one is ready, so the Service leads to it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: anteroom
spec:
  replicas: 2
  # A rolling update would wait for ever for a new pod to be ready while an old one is active.
  strategy: {type: Recreate}
  # No deadline: that one of the two is never ready is as it should be.
  progressDeadlineSeconds: 2147483647
  selector:
    matchLabels: {app.kubernetes.io/name: anteroom, app.kubernetes.io/component: daemon}
  template:
    metadata:
      labels: {app.kubernetes.io/name: anteroom, app.kubernetes.io/component: daemon}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # `drain_seconds`, and time to stop.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: anteroom, app.kubernetes.io/component: daemon}
      containers:
        - name: daemon
          image: anteroom
          args: [up, --no-worker, --no-link]
          envFrom:
            - secretRef: {name: anteroom-storage}
          ports:
            - {name: admin, containerPort: 7420}
            - {name: previews, containerPort: 7421}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: settings, mountPath: /data/config.toml, subPath: config.toml, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: anteroom-data}
        - name: settings
          configMap: {name: anteroom-settings}
        - name: tmp
          emptyDir: {}
---
# Git data. It needs a storage class with `flock` and `fsync` across nodes, such as NFSv4 or CephFS.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: anteroom-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: anteroom
spec:
  selector: {app.kubernetes.io/name: anteroom, app.kubernetes.io/component: daemon}
  ports:
    - {name: admin, port: 7420, targetPort: admin}
    - {name: previews, port: 7421, targetPort: previews}
