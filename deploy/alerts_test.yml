# promtool test rules alerts_test.yml. A step of 60 is one thread for all of the time.
rule_files: [alerts.yml]
tests:
  - name: each fault fires its alert, and no other
    interval: 1m
    input_series:
      - { series: 'process_oncpu_seconds_total{instance="h",comm="slow"}', values: 0+6x20 }
      - { series: 'process_offcpu_seconds_total{instance="h",comm="slow",reason="disk"}', values: 0+120x20 }
      - { series: 'process_oncpu_seconds_total{instance="h",comm="locked"}', values: 0+60x20 }
      - { series: 'process_offcpu_seconds_total{instance="h",comm="locked",reason="lock"}', values: 0+120x20 }
      - { series: 'process_oncpu_seconds_total{instance="h",comm="queued"}', values: 0+60x20 }
      - { series: 'process_runqueue_seconds_total{instance="h",comm="queued"}', values: 0+180x20 }
      - { series: 'process_throttled_seconds_total{instance="h",comm="capped"}', values: 0+30x20 }
      - { series: 'wallprof_lost_seconds_total{instance="ring"}', values: 0+60x20 }
      - { series: 'wallprof_flight_failures_total{instance="disk"}', values: 0+6x20 }
      - { series: 'wallprof_push_profiles_total{instance="push",server="parca",outcome="failed"}', values: 0+6x20 }
    promql_expr_test:
      - expr: sum by (alertname, instance, comm) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="WallprofHighOffCpuRatio",instance="h",comm="slow"}', value: 1 }
          - { labels: '{alertname="WallprofLockContention",instance="h",comm="locked"}', value: 1 }
          - { labels: '{alertname="WallprofRunQueueSaturation",instance="h",comm="queued"}', value: 1 }
          - { labels: '{alertname="WallprofThrottling",instance="h",comm="capped"}', value: 1 }
          - { labels: '{alertname="WallprofAgentLosingData",instance="ring"}', value: 1 }
          - { labels: '{alertname="WallprofAgentLosingData",instance="disk"}', value: 1 }
          - { labels: '{alertname="WallprofAgentLosingData",instance="push"}', value: 1 }
    alert_rule_test:
      - alertname: WallprofLockContention
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, comm: locked, severity: warning }
            exp_annotations: { summary: locked on h has 2 threads waiting for locks }

  - name: requests fire by their own port's limit, and the alert names the cause
    interval: 1m
    input_series:
      - { series: 'wallprof_request_duration_seconds_bucket{instance="h",comm="shop",port="80",le="0.01"}', values: 0+980x20 }
      - { series: 'wallprof_request_duration_seconds_bucket{instance="h",comm="shop",port="80",le="0.25"}', values: 0+980x20 }
      - { series: 'wallprof_request_duration_seconds_bucket{instance="h",comm="shop",port="80",le="0.5"}', values: 0+1000x20 }
      - { series: 'wallprof_request_duration_seconds_bucket{instance="h",comm="shop",port="80",le="+Inf"}', values: 0+1000x20 }
      - { series: 'wallprof_request_duration_seconds_count{instance="h",comm="shop",port="80"}', values: 0+1000x20 }
      - { series: 'wallprof_request_p99_limit_seconds{instance="h",comm="shop",port="80"}', values: 0.03+0x20 }
      - { series: 'wallprof_request_seconds_total{instance="h",comm="shop",port="80",cause="lock"}', values: 0+8x20 }
      - { series: 'wallprof_request_seconds_total{instance="h",comm="shop",port="80",cause="cpu"}', values: 0+3x20 }
      - { series: 'wallprof_request_duration_seconds_bucket{instance="h",comm="reports",port="80",le="0.01"}', values: 0+980x20 }
      - { series: 'wallprof_request_duration_seconds_bucket{instance="h",comm="reports",port="80",le="0.25"}', values: 0+980x20 }
      - { series: 'wallprof_request_duration_seconds_bucket{instance="h",comm="reports",port="80",le="0.5"}', values: 0+1000x20 }
      - { series: 'wallprof_request_duration_seconds_bucket{instance="h",comm="reports",port="80",le="+Inf"}', values: 0+1000x20 }
      - { series: 'wallprof_request_duration_seconds_count{instance="h",comm="reports",port="80"}', values: 0+1000x20 }
      - { series: 'wallprof_request_p99_limit_seconds{instance="h",comm="reports",port="80"}', values: 2+0x20 }
      - { series: 'wallprof_request_duration_seconds_bucket{instance="h",comm="sparse",port="80",le="0.01"}', values: 0+2x20 }
      - { series: 'wallprof_request_duration_seconds_bucket{instance="h",comm="sparse",port="80",le="0.25"}', values: 0+2x20 }
      - { series: 'wallprof_request_duration_seconds_bucket{instance="h",comm="sparse",port="80",le="0.5"}', values: 0+3x20 }
      - { series: 'wallprof_request_duration_seconds_bucket{instance="h",comm="sparse",port="80",le="+Inf"}', values: 0+3x20 }
      - { series: 'wallprof_request_duration_seconds_count{instance="h",comm="sparse",port="80"}', values: 0+3x20 }
      - { series: 'wallprof_request_p99_limit_seconds{instance="h",comm="sparse",port="80"}', values: 0.03+0x20 }
      - { series: 'cause:wallprof_request_seconds:mean{instance="h",comm="shop",pod="other",port="80",cause="disk"}', values: 9+0x20 }
      - { series: 'wallprof_request_spikes_total{instance="h",comm="shop",port="80"}', values: 0+0x17 1 1 1 }
      - { series: 'wallprof_request_spikes_total{instance="h",comm="reports",port="80"}', values: 0 1+0x19 }
      - { series: 'wallprof_unanswered_requests_total{instance="h",comm="shop",port="80"}', values: 0+30x20 }
      - { series: 'wallprof_unanswered_requests_total{instance="h",comm="reports",port="80"}', values: 0+300x20 }
      - { series: 'wallprof_unanswered_requests_total{instance="h",comm="sparse",port="80"}', values: 0+1x20 }
    promql_expr_test:
      - expr: sum by (alertname, comm) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="WallprofSlowRequests",comm="shop"}', value: 1 }
          - { labels: '{alertname="WallprofLatencySpike",comm="shop"}', value: 1 }
          - { labels: '{alertname="WallprofUnansweredRequests",comm="reports"}', value: 1 }
    alert_rule_test:
      - alertname: WallprofSlowRequests
        eval_time: 20m
        exp_alerts:
          - exp_labels: { instance: h, comm: shop, port: "80", severity: warning }
            exp_annotations:
              summary: p99 of shop on h, port 80, is 375ms
              cause: lock
              description: The agent's log has the `wallprof diff` command that explains it.

  - name: an idle server and a busy, healthy one fire nothing
    interval: 1m
    input_series:
      - { series: 'process_oncpu_seconds_total{instance="h",comm="idle"}', values: 0+1x20 }
      - { series: 'process_runqueue_seconds_total{instance="h",comm="idle"}', values: 0+2x20 }
      - { series: 'process_offcpu_seconds_total{instance="h",comm="idle",reason="idle"}', values: 0+6000x20 }
      - { series: 'process_offcpu_seconds_total{instance="h",comm="idle",reason="sleep"}', values: 0+120x20 }
      - { series: 'process_oncpu_seconds_total{instance="h",comm="busy"}', values: 0+960x20 }
      - { series: 'process_runqueue_seconds_total{instance="h",comm="busy"}', values: 0+60x20 }
      - { series: 'process_offcpu_seconds_total{instance="h",comm="busy",reason="network"}', values: 0+600x20 }
      - { series: 'wallprof_lost_events_total{instance="h"}', values: 0+1x20 }
      - { series: 'wallprof_push_profiles_total{instance="h",server="parca",outcome="sent"}', values: 0+60x20 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 20m, exp_samples: [] }
