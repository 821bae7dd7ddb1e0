route:
  receiver: operators
  group_by: [alertname]
  group_wait: 30s
  repeat_interval: 4h

# Alerts show in Alertmanager's own page. To be told of them, add email_configs, slack_configs,
# pagerduty_configs or webhook_configs here.
receivers:
  - name: operators

inhibit_rules:
  - source_matchers: ['alertname="FrontierNotDispatching"']
    target_matchers: ['alertname="LowCrawlerThroughput"']
