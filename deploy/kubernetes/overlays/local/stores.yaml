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
          image: getmeili/meilisearch:v1.54.3
          args: [meilisearch, --no-analytics, --http-addr, "0.0.0.0:7700", --db-path, /data/index,
                 --import-dump, /data/upgrade.dump, --ignore-missing-dump, --ignore-dump-if-db-exists]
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
metadata: {name: seaweedfs}
spec:
  serviceName: seaweedfs
  selector:
    matchLabels: {app: seaweedfs}
  template:
    metadata:
      labels: {app: seaweedfs}
    spec:
      enableServiceLinks: false
      containers:
        - name: seaweedfs
          image: chrislusf/seaweedfs:4.18
          command:
            - sh
            - -c
            - |
              until curl -fso /dev/null http://127.0.0.1:8888/buckets/scrapix/; do
                sleep 0.5
                curl -fs http://127.0.0.1:8333/healthz &&
                  printf '%s\n' 'fs.configure -locationPrefix=/buckets/ -fsync -volumeGrowthCount=1 -apply' \
                    's3.bucket.create -name scrapix' | weed shell -master=127.0.0.1:9333 -filer=127.0.0.1:8888
              done &
              exec weed server -dir=/data -ip=127.0.0.1 -master.telemetry=false \
                -master.port=9333 -volume.port=9340 -filer.port=8888 \
                -master.volumeSizeLimitMB=1024 -volume.max=0 -volume.preStopSeconds=0 \
                -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0 -s3.iam=false
          env:
            - {name: AWS_ACCESS_KEY_ID, value: scrapix}
            - {name: AWS_SECRET_ACCESS_KEY, valueFrom: {secretKeyRef: {name: scrapix, key: AWS_SECRET_ACCESS_KEY}}}
            # A Secret made for MinIO lacks this: see docs/guides/deployment.md.
            - {name: WEED_JWT_FILER_SIGNING_KEY, valueFrom: {secretKeyRef: {name: scrapix, key: SEAWEEDFS_SIGNING_KEY}}}
          readinessProbe:
            exec:
              command: [sh, -c, "curl -fs http://127.0.0.1:8888/buckets/scrapix/ && curl -fs http://127.0.0.1:8333/healthz"]
            timeoutSeconds: 5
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
metadata: {name: seaweedfs}
spec:
  selector: {app: seaweedfs}
  ports: [{port: 8333}]
---
# The S3 gateway also has a gRPC port, which only SeaweedFS itself needs.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: seaweedfs}
spec:
  podSelector:
    matchLabels: {app: seaweedfs}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8333}]
