# For kind or minikube, with the stores in the cluster. See docs/guides/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: scrapix
resources: [../../base, stores.yaml]
images:
  - {name: scrapix, newTag: local}
configMapGenerator:
  - name: scrapix
    behavior: merge
    literals:
      - MEILISEARCH_URL=http://meilisearch:7700
      - SCRAPIX_ARCHIVE_URL=s3://scrapix/archive
      - AWS_ENDPOINT_URL=http://seaweedfs:8333
      - AWS_ACCESS_KEY_ID=scrapix
      - AWS_DEFAULT_REGION=us-east-1
patches:
  - target: {name: scrapix-(api|worker), kind: Deployment|StatefulSet}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0"}
      - op: replace
        path: /spec/template/spec/containers/0/resources/requests/cpu
        value: 100m
