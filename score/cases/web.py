"""nginx, HAProxy, Apache, php-fpm and Puma."""

from score.case import Cause, fault, healthy
from score.clients import http
from score.programs import Program, backend, gunicorn, nginx
from score.run import Run

PROXY = "location / { proxy_pass http://127.0.0.1:9000; }"


@fault(Cause("network", r":9000\b", "(?i)retransmi"))
def nginx_loses_packets(run: Run) -> None:
    run.start(backend(0))
    proxy = run.start(nginx(PROXY))
    if run.faulty:
        run.shell("nft add table ip loss")
        run.shell("nft 'add chain ip loss in { type filter hook input priority 0; }'")
        run.shell("nft 'add rule ip loss in tcp dport 9000 tcp flags & psh != 0"
                  " numgen inc mod 7 0 drop'")
    run.load(http(), clients=6)
    run.record(proxy)


@fault(Cause("network", r":9000\b"))
def nginx_distant_backend(run: Run) -> None:
    """A shaped link delivers the answer, so as with another host no process here wakes nginx."""
    run.start(backend(0, size=60_000))
    proxy = run.start(nginx(PROXY))
    run.shell("ip link set lo mtu 1500 txqueuelen 1000")
    if run.faulty:
        run.shell("tc qdisc add dev lo root handle 1: htb")
        run.shell("tc class add dev lo parent 1: classid 1:1 htb rate 12mbit")
        run.shell("tc filter add dev lo parent 1: u32 match ip sport 9000 0xffff flowid 1:1")
    run.load(http(), clients=2)
    run.record(proxy)


@fault(Cause("network", r":9000\b", advice="(?i)backlog|somaxconn"))
def nginx_upstream_backlog_full(run: Run) -> None:
    source = "import time\ndef handle(): time.sleep(0.003)"
    app = run.start(gunicorn(source, f"--backlog {run.pick(1, 128)}", port=9000))
    proxy = run.start(nginx(PROXY))
    run.load(http(), clients=24, pause_s=0.1)
    run.record(proxy, app)


@healthy(quick=True)
def nginx_busy(run: Run) -> None:
    server = run.start(nginx("", workers=2))
    run.load(http("/nginx.conf"), clients=8, pause_s=0.004)
    run.record(server)


@healthy()
def nginx_with_slow_clients(run: Run) -> None:
    server = run.start(nginx(""))
    run.shell(f"truncate -s 16M {server.folder}/video")
    fetch = "curl -s --noproxy '*' --limit-rate 12M -o /dev/null http://127.0.0.1:8000/video"
    for _ in range(3):
        run.spawn(f'sh -c "while {fetch}; do :; done"')
    run.load(http("/nginx.conf"), clients=2)
    run.record(server)


def haproxy(server_options: str) -> Program:
    settings = f"""
defaults
    mode http
    timeout client 60s
    timeout server 60s
    timeout connect 5s
listen shop
    bind 127.0.0.1:8000
    option httpchk
    server one 127.0.0.1:9000 {server_options}
"""
    return Program("haproxy -f haproxy.cfg", {"haproxy.cfg": settings + "global\n maxconn 200\n"})


@fault(Cause("network|condition", r":9000\b", queued=True))
def haproxy_one_connection(run: Run) -> None:
    run.start(backend(0.01))
    proxy = run.start(haproxy(f"maxconn {run.pick(1, 100)}"))
    run.load(http(), clients=12)
    run.record(proxy)


@healthy()
def haproxy_only_checking_health(run: Run) -> None:
    run.start(backend(0.02))
    run.record(run.start(haproxy("check inter 100ms")))


def apache(workers: int) -> Program:
    settings = f"""
LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
Listen 127.0.0.1:8000
ServerName localhost
PidFile pid
ErrorLog errors
DocumentRoot .
StartServers {workers}
MaxSpareServers {workers}
MaxRequestWorkers {workers}
MaxKeepAliveRequests 3
"""
    return Program('apache2 -d "$PWD" -f httpd.conf -DFOREGROUND', {"httpd.conf": settings})


@fault(Cause("network|poll", "ap_read_request|ap_check_pipeline|clients of", queued=True))
def apache_workers_kept_alive(run: Run) -> None:
    """Each worker waits for the next request of one client, while the other clients queue."""
    server = run.start(apache(run.pick(2, 16)))
    run.load(http("/httpd.conf"), clients=10)
    run.record(server)


@healthy()
def apache_with_spare_workers(run: Run) -> None:
    server = run.start(apache(16))
    run.load(http("/httpd.conf"), clients=6)
    run.record(server)


def php(run: Run, source: str, children: int) -> tuple[Program, Program]:
    settings = f"""
[global]
error_log = errors
[shop]
listen = 127.0.0.1:9001
pm = static
pm.max_children = {children}
"""
    files = {"fpm.conf": settings, "index.php": f"<?php {source} echo 'ok';"}
    pool = run.start(Program('php-fpm8.2 -n -F -p "$PWD" -y fpm.conf', files, port=9001))
    front = nginx(f"""location / {{
        fastcgi_pass 127.0.0.1:9001; fastcgi_param REQUEST_METHOD GET;
        fastcgi_param SCRIPT_FILENAME {pool.folder}/index.php;
    }}""")
    return run.start(front), pool


@fault(Cause("lock", "sess_shared", behind=Cause("network", r":9000\b")))
def php_session_lock(run: Run) -> None:
    run.start(backend(0.015))
    source = f"""
session_save_path(__DIR__); session_id("shared"); session_start();
{run.pick("", "session_write_close();")}
file_get_contents("http://127.0.0.1:9000/");
"""
    servers = php(run, source, children=8)
    run.load(http(), clients=6)
    run.record(*servers)


@fault(Cause("network|condition", r":9000\b", queued=True))
def php_too_few_children(run: Run) -> None:
    run.start(backend(0.015))
    servers = php(run, 'file_get_contents("http://127.0.0.1:9000/");', children=run.pick(2, 16))
    run.load(http(), clients=16)
    run.record(*servers)


@fault(Cause("network|condition", r":9000\b", queued=True))
def puma_too_few_threads(run: Run) -> None:
    run.start(backend(0.015))
    source = """
require "net/http"
run ->(_) { [200, {}, [Net::HTTP.get("127.0.0.1", "/", 9000)]] }
"""
    threads = run.pick("2:2", "16:16")
    app = run.start(Program(f"puma -q -t {threads} -b tcp://127.0.0.1:8000", {"config.ru": source}))
    run.load(http(keep_alive=False), clients=16, pause_s=0.04)
    run.record(app)
