# List every host. For one on another machine, start it with --metrics ADDRESS:7481
# and name that address here. A job is one fleet, and its name starts with muster.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: muster
    static_configs:
      - targets:
          - 127.0.0.1:7480
