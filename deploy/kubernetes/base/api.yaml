apiVersion: apps/v1
kind: Deployment
metadata: {name: scrapix-api}
spec:
  replicas: 1
  selector:
    matchLabels: {app: scrapix-api}
  template:
    metadata:
      labels: {app: scrapix-api}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: api
          image: scrapix
          args: [scrapix, serve]
          envFrom:
            - configMapRef: {name: scrapix}
            - secretRef: {name: scrapix}
          env:
            - name: SCRAPYD_PASSWORD
              valueFrom:
                secretKeyRef: {name: scrapix, key: SCRAPYD_PASSWORD}
            # Named here so that the pod does not start, with a random key, if it is missing.
            - name: SCRAPIX_API_KEY
              valueFrom:
                secretKeyRef: {name: scrapix, key: SCRAPIX_API_KEY}
            # One for each replica of scrapix-worker.
            - name: SCRAPYD_URLS
              value: >-
                http://scrapix:$(SCRAPYD_PASSWORD)@scrapix-worker-0.scrapix-worker:6800
                http://scrapix:$(SCRAPYD_PASSWORD)@scrapix-worker-1.scrapix-worker:6800
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: http}
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: scrapix-api}
spec:
  selector: {app: scrapix-api}
  ports:
    - {name: http, port: 8080, targetPort: http}
