apiVersion: 1
providers:
  - name: scrapix
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
