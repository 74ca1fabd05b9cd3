# For promtool: each example alert fires for its fault, and none for a healthy node.
rule_files: [../../contrib/gpumuster-alerts.yml]
evaluation_interval: 1h
tests:
  - interval: 5m
    input_series:
      - {series: 'gpumuster_findings{id="ecc-errors",severity="fail",blame="node",node="sick",gpu="g"}', values: 1x600}
      - {series: 'gpumuster_findings{id="stalled",severity="fail",blame="unknown",node="sick"}', values: 1x600}
      - {series: 'gpumuster_findings{id="power-limit",severity="warn",blame="unknown",node="sick"}', values: 1x600}
      - {series: 'gpumuster_last_run_timestamp_seconds{node="sick"}', values: 0x600}
      - {series: 'gpumuster_gpu_remapped_rows{node="sick"}', values: 0x300 9x300}
      - {series: 'gpumuster_gpu_memory_read_bytes_per_second{node="sick"}', values: 3170x100 2900x500}
      - {series: 'gpumuster_gpu_nvlink_errors{node="sick"}', values: 0+10x600}
      - {series: 'gpumuster_port_active{node="sick"}', values: 1x300 0x300}
      # A busy GPU, rows from long ago, noise, a reboot and a port without a cable.
      - {series: 'gpumuster_findings{id="gpu-busy",severity="warn",blame="unknown",node="well"}', values: 1x600}
      - {series: 'gpumuster_last_run_timestamp_seconds{node="well"}', values: 0+300x600}
      - {series: 'gpumuster_gpu_remapped_rows{node="well"}', values: 20x600}
      - {series: 'gpumuster_gpu_memory_read_bytes_per_second{node="well"}', values: 3190x100 3130x400 2000x100}
      - {series: 'gpumuster_gpu_pcie_replays{node="well"}', values: 5000x500 150x100}
      - {series: 'gpumuster_port_active{node="well"}', values: 0x600}
    promql_expr_test:
      - expr: count by (node) (count by (node, alertname) (ALERTS{alertstate="firing"}))
        eval_time: 48h
        exp_samples: [{labels: '{node="sick"}', value: 8}]
