# The head copies this folder, and writes the targets and Ray's token beside the copy.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: hotlap
    file_sd_configs:
      - files: [hotlap-targets.json]
    relabel_configs:
      # The port may differ from one start to the next, and the curves should not break there.
      - target_label: instance
        replacement: head

  - job_name: ray
    scrape_interval: 15s
    authorization:
      credentials_file: ray-token
    file_sd_configs:
      - files: [ray-targets.json]
    relabel_configs:
      - source_labels: [machine]
        target_label: instance
