# A whole Prometheus configuration for a server that runs in the cluster. The
# alerts and the dashboard expect its job name and its node label.
scrape_configs:
  - job_name: taintd
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [taintd]}
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_scrape], regex: "true", action: keep}
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics, action: keep}
      - {source_labels: [__meta_kubernetes_pod_node_name], target_label: node}
