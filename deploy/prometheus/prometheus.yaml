# What Prometheus scrapes under Compose.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - ../helm/files/alerts.yaml
scrape_configs:
  - job_name: repasse
    static_configs:
      - targets: ["config:9464", "crm:9464", "executor:9464", "router:9464"]
    # Found by name, so that each is no target, and raises no alert, while its profile is off.
    dns_sd_configs:
      - {names: [channels, http], type: A, port: 9464}
