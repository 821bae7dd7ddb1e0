groups:
  - name: scrapix
    rules:
      # The API and each worker of a job report the same queue.
      - record: scrapix:queued
        expr: sum(max by (job) (scrapix_frontier_queued)) or vector(0)

      - alert: HighCrawlerErrorRate
        expr: >
          sum(rate(scrapix_crawler_fetches_total{outcome=~"failed|retry"}[5m]))
          / sum(rate(scrapix_crawler_fetches_total[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 10% of fetches fail. `scrapix report JOB` gives the reasons.

      - alert: LowCrawlerThroughput
        expr: sum(rate(scrapix_crawler_fetches_total[5m])) < 1 and scrapix:queued > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Under one fetch a second while URLs wait. Look for a Crawl-delay or 429s.

      - alert: QueueBacklogHigh
        expr: scrapix:queued > 100000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 100,000 URLs wait. Add workers, or look for a crawler trap.

      - alert: FrontierNotDispatching
        expr: scrapix:queued > 0 unless sum(rate(scrapix_frontier_dispatched_total[2m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: URLs wait and no worker takes any. Run `scrapix doctor` on a worker.

      - alert: CrawlerWorkerDown
        expr: up{job="scrapix-worker"} == 0 or absent(up{job="scrapix-worker"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A worker does not answer, or there is none.

      - alert: ContentWorkerDown
        expr: >
          scrapix_content_unflushed > 0
          and rate(scrapix_content_flush_duration_seconds_count[2m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker holds pages and writes none. Check Meilisearch and the archive.

      - alert: RunningJobsPilingUp
        expr: max(scrapix_api_jobs{status="running"}) > 50
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over 50 jobs are running.

      - alert: ScheduledCrawlOverdue
        expr: time() > max by (site, job_id) (scrapix_site_deadline_timestamp_seconds)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >
            Two scheduled crawls of a site in a row have not succeeded.
            `scrapix status {{ $labels.job_id }} --json` names the site.

      - alert: SiteIsStale
        expr: >
          time() - max by (site, job_id) (scrapix_site_last_success_timestamp_seconds) > 8 * 86400
          unless on (site) scrapix_site_deadline_timestamp_seconds
        for: 30m
        labels: {severity: info}
        annotations:
          summary: >
            A site with no schedule on the server has had no successful crawl for 8 days.
            `scrapix status {{ $labels.job_id }} --json` names the site.
