# A StatefulSet for its stable names. Workers keep nothing that must last.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: scrapix-worker}
spec:
  serviceName: scrapix-worker
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: scrapix-worker}
  template:
    metadata:
      labels: {app: scrapix-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8081"}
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
        - name: worker
          image: scrapix
          args: [scrapix, worker]
          envFrom:
            - configMapRef: {name: scrapix}
            - secretRef: {name: scrapix}
          env:
            - {name: WAKE_PORT, value: "8081"}
          ports:
            - {name: scrapyd, containerPort: 6800}
            - {name: metrics, containerPort: 8081}
          startupProbe:
            tcpSocket: {port: scrapyd}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            tcpSocket: {port: scrapyd}
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: scrapyd}
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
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
metadata: {name: scrapix-worker}
spec:
  clusterIP: None
  selector: {app: scrapix-worker}
  ports:
    - {name: scrapyd, port: 6800}
    - {name: metrics, port: 8081}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: scrapix-worker}
spec:
  podSelector:
    matchLabels: {app: scrapix-worker}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: scrapix-api}
      ports: [{port: 6800}]
    - ports: [{port: 8081}]
