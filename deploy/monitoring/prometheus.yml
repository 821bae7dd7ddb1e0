global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

# honor_labels keeps the crawl job's id in the `job` label of scrapix_frontier_queued.
scrape_configs:
  - job_name: scrapix-api
    honor_labels: true
    static_configs:
      - targets: ["api:8080"]
  - job_name: scrapix-worker
    honor_labels: true
    dns_sd_configs:
      - {names: [worker], type: A, port: 8081}
