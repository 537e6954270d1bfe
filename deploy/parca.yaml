# First give Parca's user a copy of the agent's token:
#   sudo install -D -o parca -m 400 /var/lib/wallprof/token /etc/parca/wallprof-token
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: wallprof
    scrape_interval: 10s
    scrape_timeout: 15s # must be longer than the interval, which each request lasts
    authorization: { credentials_file: /etc/parca/wallprof-token }
    params:
      types: [parca] # the sample types that Parca has titles for, and labels as frames
      idle: [hide]
    static_configs:
      - targets: ["127.0.0.1:9747"]
    profiling_config:
      pprof_config:
        process_cpu: { enabled: true, path: /debug/pprof/profile, delta: true }
        parca_agent: { enabled: true, path: /debug/pprof/offcpu, delta: true }
        fgprof: { enabled: true, path: /debug/pprof/wall, delta: true }
        # Go's own, which Parca asks for unless it is told not to.
        memory: { enabled: false }
        block: { enabled: false }
        mutex: { enabled: false }
        goroutine: { enabled: false }
