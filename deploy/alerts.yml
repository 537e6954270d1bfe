# A rate of thread time is a number of threads: 0.5 is one thread for half of the time.
groups:
  - name: wallprof
    rules:
      # Only the kinds that hold work up: a sleep or a condition may be a wait for work.
      - alert: WallprofHighOffCpuRatio
        expr: |
          sum without (reason) (rate(process_offcpu_seconds_total{reason=~"lock|disk|network|fault|gc"}[5m]))
            > 9 * rate(process_oncpu_seconds_total[5m]) > 1
          and rate(process_oncpu_seconds_total[5m]) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.comm }} on {{ $labels.instance }} waits for over 90% of its working time"

      - alert: WallprofLockContention
        expr: sum without (reason) (rate(process_offcpu_seconds_total{reason=~"lock|deadlock"}[5m])) > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.comm }} on {{ $labels.instance }} has {{ $value | humanize }} threads waiting for locks"

      - alert: WallprofRunQueueSaturation
        expr: rate(process_runqueue_seconds_total[5m]) > 0.5 * rate(process_oncpu_seconds_total[5m]) > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.comm }} on {{ $labels.instance }} has {{ $value | humanize }} threads queued for a CPU"

      - alert: WallprofThrottling
        expr: rate(process_throttled_seconds_total[5m]) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.comm }} on {{ $labels.instance }} has {{ $value | humanize }} threads held by a CPU quota"

      - alert: WallprofAgentLosingData
        expr: |
          rate(wallprof_lost_seconds_total[5m]) > 0.1
          or rate(wallprof_lost_events_total[5m]) > 10
          or rate(wallprof_lost_windows_total[5m]) > 0
          or rate(wallprof_flight_failures_total[5m]) > 0
          or rate(wallprof_flight_evictions_total[5m]) > 0
          or sum without (server, outcome) (rate(wallprof_push_profiles_total{outcome!="sent"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The agent on {{ $labels.instance }} is losing data; its log says why"
