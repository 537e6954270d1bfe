# First give Prometheus a copy of the agent's token, beside this file:
#   sudo install -o prometheus -m 400 /var/lib/wallprof/token /etc/prometheus/wallprof-token
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: wallprof
    scrape_interval: 15s
    # The labels container, pod and namespace are those of the service, not of the agent's own pod.
    honor_labels: true
    authorization: { credentials_file: wallprof-token }
    static_configs:
      - targets: ["127.0.0.1:9747"]
