# List every host. For one on another machine, start it with --metrics ADDRESS:7481
# and name that address here.
scrape_configs:
  - job_name: muster
    scrape_interval: 15s
    static_configs:
      - targets:
          - 127.0.0.1:7480
