# Merge this into your Prometheus configuration, with copies of the aggregator's ca.pem and read.token beside it.
rule_files:
  - rules.yml

scrape_configs:
  - job_name: faultd
    scheme: https
    tls_config:
      ca_file: ca.pem
    authorization:
      credentials_file: read.token
    static_configs:
      - targets: ["faultd.example.org:7441"]
