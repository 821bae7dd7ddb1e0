# The stores are your own, and the Secret `scrapix` names them. See docs/guides/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: scrapix
resources: [../../base, disruption.yaml]
images:
  - {name: scrapix, newName: registry.example.com/scrapix, newTag: 0.2.0}
replicas:
  - {name: scrapix-api, count: 2}
