# For a Prometheus inside the cluster of deploy/kubernetes. It must be allowed to list and watch pods.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - recording.yml
  - alerts.yml

scrape_configs:
  - job_name: streamclf
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - { role: pod, label: app.kubernetes.io/name=streamclf }
    relabel_configs:
      - { action: keep, source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics }
      # An evicted pod stays listed after it has been replaced, and would count as down.
      - { action: drop, source_labels: [__meta_kubernetes_pod_phase], regex: Succeeded|Failed }
      # The rules take one job for one deployment, and expect its name to start with "streamclf".
      - { source_labels: [__meta_kubernetes_namespace], target_label: job, replacement: streamclf-$1 }
      - { source_labels: [__meta_kubernetes_pod_name], target_label: instance }
