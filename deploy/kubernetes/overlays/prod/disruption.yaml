apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: scrapix-api}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: scrapix-api}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: scrapix-worker}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: scrapix-worker}
