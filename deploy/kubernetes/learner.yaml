apiVersion: v1
kind: Service
metadata:
  name: streamclf-learner
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: streamclf
    app.kubernetes.io/component: learner
  ports:
    - { name: metrics, port: 9464, targetPort: metrics }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamclf-learner
spec:
  # A second would have a volume, and so a state, of its own, and would refuse to start.
  replicas: 1
  serviceName: streamclf-learner
  selector:
    matchLabels:
      app.kubernetes.io/name: streamclf
      app.kubernetes.io/component: learner
  template:
    metadata:
      labels:
        app.kubernetes.io/name: streamclf
        app.kubernetes.io/component: learner
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: learner
          image: streamclf
          args: [run, --learn-only, --state, /var/lib/streamclf/state]
          envFrom:
            - configMapRef: { name: streamclf }
            - secretRef: { name: streamclf, optional: true }
          ports:
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 36
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /var/lib/streamclf }
            - { name: state, mountPath: /var/cache/streamclf, subPath: kernels }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: scratch, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
