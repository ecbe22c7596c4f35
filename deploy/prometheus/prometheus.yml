# Merge this into your Prometheus configuration, with copies of the aggregator's ca.pem and read.token beside it.
# For a local aggregator without tokens, leave out scheme, tls_config and authorization, and make Prometheus its
# read-user, or the series of single jobs are missing.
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
