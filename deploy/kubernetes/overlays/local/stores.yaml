apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis}
spec:
  serviceName: redis
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      enableServiceLinks: false
      containers:
        - name: redis
          image: redis:7.0
          args: [redis-server, --dir, /data, --appendonly, "yes", --requirepass, "$(PASSWORD)"]
          env:
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: scrapix, key: REDIS_PASSWORD}}}
          readinessProbe:
            tcpSocket: {port: 6379}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec:
  selector: {app: redis}
  ports: [{port: 6379}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: meilisearch}
spec:
  serviceName: meilisearch
  selector:
    matchLabels: {app: meilisearch}
  template:
    metadata:
      labels: {app: meilisearch}
    spec:
      enableServiceLinks: false
      containers:
        - name: meilisearch
          image: getmeili/meilisearch:v1.5.1
          args: [meilisearch, --no-analytics, --http-addr, "0.0.0.0:7700", --db-path, /data/index]
          env:
            - {name: MEILI_MASTER_KEY, valueFrom: {secretKeyRef: {name: scrapix, key: MEILISEARCH_API_KEY}}}
          readinessProbe:
            tcpSocket: {port: 7700}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata: {name: meilisearch}
spec:
  selector: {app: meilisearch}
  ports: [{port: 7700}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: minio}
spec:
  serviceName: minio
  selector:
    matchLabels: {app: minio}
  template:
    metadata:
      labels: {app: minio}
    spec:
      enableServiceLinks: false
      containers:
        - name: minio
          image: minio/minio:RELEASE.2025-04-22T22-12-26Z
          command: [sh, -c, "mkdir -p /data/scrapix && exec minio server /data"]
          env:
            - {name: MINIO_ROOT_USER, value: scrapix}
            - {name: MINIO_ROOT_PASSWORD, valueFrom: {secretKeyRef: {name: scrapix, key: AWS_SECRET_ACCESS_KEY}}}
            - {name: MINIO_UPDATE, value: "off"}
          readinessProbe:
            tcpSocket: {port: 9000}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata: {name: minio}
spec:
  selector: {app: minio}
  ports: [{port: 9000}]
