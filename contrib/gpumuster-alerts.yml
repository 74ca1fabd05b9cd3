# Example alerts on the metrics of `gpumuster --format prometheus`, for a check that runs at least
# hourly on each node. Name this file under rule_files in prometheus.yml.
groups:
  - name: gpumuster
    rules:
      - alert: GpuNodeFaulty
        expr: gpumuster_findings{severity="fail", blame="node"} > 0
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.node }} fails with {{ $labels.id }}{{ with $labels.gpu }} on {{ . }}{{ end }}'
          description: 'Drain the node. `gpumuster explain {{ $labels.id }}` gives the fix.'

      - alert: GpuCheckFails
        expr: gpumuster_findings{severity="fail", blame!="node"} > 0
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: 'The check of {{ $labels.node }} keeps failing with {{ $labels.id }}, and the node is not blamed'

      # A busy GPU is no news on a cluster that runs jobs.
      - alert: GpuWarning
        expr: gpumuster_findings{severity="warn", id!="gpu-busy"} > 0
        for: 6h
        labels:
          severity: info
        annotations:
          summary: '{{ $labels.node }} keeps warning of {{ $labels.id }}'

      - alert: GpuCheckStale
        expr: time() - gpumuster_last_run_timestamp_seconds > 3 * 3600
        labels:
          severity: warning
        annotations:
          summary: 'gpumuster has not run on {{ $labels.instance }} for {{ $value | humanizeDuration }}'

      - alert: GpuMemoryWearing
        expr: gpumuster_gpu_remapped_rows - min_over_time(gpumuster_gpu_remapped_rows[7d]) >= 8
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.gpu }} of {{ $labels.node }} has remapped {{ $value }} rows in a week'

      # The best of a day, since noise only lowers a reading. A passive check measures no rate.
      - alert: GpuMemorySlowing
        expr: >-
          max_over_time(gpumuster_gpu_memory_read_bytes_per_second[1d])
          / max_over_time(gpumuster_gpu_memory_read_bytes_per_second[30d]) < 0.95
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.gpu }} of {{ $labels.node }} reads memory at {{ $value | humanizePercentage }} of its best'

      # delta, because a driver that is loaded again counts from 0.
      - alert: GpuLinkErrors
        expr: delta(gpumuster_gpu_nvlink_errors[1d]) > 1000 or delta(gpumuster_gpu_pcie_replays[1d]) > 1000
        labels:
          severity: warning
        annotations:
          summary: 'A link of {{ $labels.gpu }} of {{ $labels.node }} had {{ $value | humanize }} errors in a day'

      # A port that was never cabled is not down.
      - alert: RdmaPortDown
        expr: gpumuster_port_active == 0 and max_over_time(gpumuster_port_active[7d]) == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.port }} of {{ $labels.node }} has gone down'
