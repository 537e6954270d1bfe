groups:
  - name: wallprof-requests
    rules:
      - record: port:wallprof_request_duration_seconds:p99
        expr: histogram_quantile(0.99, rate(wallprof_request_duration_seconds_bucket[2m]))

      # The causes of a port add up to its mean latency.
      - record: cause:wallprof_request_seconds:mean
        expr: |
          rate(wallprof_request_seconds_total[2m])
            / ignoring (cause) group_left () (rate(wallprof_request_duration_seconds_count[2m]) > 0) > 0

      # The agent learns each port's limit. One slow interval stays in the rate for less than `for`.
      - alert: WallprofSlowRequests
        expr: |
          port:wallprof_request_duration_seconds:p99 > wallprof_request_p99_limit_seconds
          and increase(wallprof_request_duration_seconds_count[2m]) >= 20
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "p99 of {{ $labels.comm }} on {{ $labels.instance }}, port {{ $labels.port }}, is {{ $value | humanizeDuration }}"
          cause: >-
            {{ range printf "topk(1, cause:wallprof_request_seconds:mean{instance=%q,comm=%q,unit=%q,container=%q,pod=%q,namespace=%q,port=%q})"
            $labels.instance $labels.comm $labels.unit $labels.container $labels.pod $labels.namespace $labels.port | query }}{{ .Labels.cause }}{{ end }}
          description: The agent's log has the `wallprof diff` command that explains it.

      - alert: WallprofLatencySpike
        expr: increase(wallprof_request_spikes_total[5m]) > 0
        labels: { severity: info }
        annotations:
          summary: "p99 of {{ $labels.comm }} on {{ $labels.instance }}, port {{ $labels.port }}, left its usual range"
          description: The agent's log has the `wallprof diff` command that explains it.

      - alert: WallprofUnansweredRequests
        expr: |
          rate(wallprof_unanswered_requests_total[5m]) > 0.1 * rate(wallprof_request_duration_seconds_count[5m])
          and rate(wallprof_unanswered_requests_total[5m]) > 0.2
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.comm }} on {{ $labels.instance }}, port {{ $labels.port }}, leaves {{ $value | humanize }} requests a second unanswered"

  # For what serves no requests that the agent can see, such as a batch job or gRPC. A rate of
  # thread time is a number of threads: 0.5 is one thread for half of the time.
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
