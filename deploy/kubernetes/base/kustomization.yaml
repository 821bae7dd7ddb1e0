# An overlay supplies the Secret `scrapix`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [api.yaml, worker.yaml]
configMapGenerator:
  - name: scrapix
    literals:
      - HOST=0.0.0.0
      - SCRAPIX_STATE_DIR=/data
      - SCRAPIX_LOG_FORMAT=json
