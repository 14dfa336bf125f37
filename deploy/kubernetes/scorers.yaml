apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamclf-scorer
spec:
  # Any beyond the partitions of the documents topic stand idle.
  replicas: 3
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      app.kubernetes.io/name: streamclf
      app.kubernetes.io/component: scorer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: streamclf
        app.kubernetes.io/component: scorer
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      # The writable volume would hide the kernels that the image holds.
      initContainers:
        - name: kernels
          image: streamclf
          command: [cp, -r, /var/cache/streamclf/., /kernels]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: kernels, mountPath: /kernels }
      containers:
        - name: scorer
          image: streamclf
          args: [score]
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
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 3Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: kernels, mountPath: /var/cache/streamclf }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: kernels, emptyDir: {} }
        - { name: scratch, emptyDir: {} }
