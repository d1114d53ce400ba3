# Workers keep nothing but a cache, so there may be any number of them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: anteroom-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: anteroom, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: anteroom, app.kubernetes.io/component: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A draining worker finishes its builds, which `limits.build_seconds` bounds.
      terminationGracePeriodSeconds: 630
      # Kubernetes unmasks /proc only in a user namespace.
      hostUsers: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
      containers:
        - name: worker
          image: anteroom
          args: [worker]
          env:
            - {name: ANTEROOM_URL, value: "https://anteroom.example.com"}
            - name: ANTEROOM_TOKEN
              valueFrom:
                secretKeyRef: {name: anteroom-worker, key: token}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "4", memory: 16Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            # The sandbox makes namespaces and mounts a /proc of its own, which the default profiles forbid.
            # Project code runs under the sandbox's stricter filter.
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          volumeMounts:
            - {name: cache, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: cache
          emptyDir: {sizeLimit: 20Gi}
        - name: tmp
          emptyDir: {}
