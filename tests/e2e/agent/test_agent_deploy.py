"""The files of deploy/, each with the nearest thing to its real reader."""

import json
import os
import re
import tempfile
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import yaml
from agents import fetch
from faults import plant
from harness import ROOT, WALLPROF, wallprof
from procfs import wait_until
from servers import HOST, Server, output_of

DEPLOY = ROOT / "deploy"
UNIT = (DEPLOY / "wallprof.service").read_text()

pytestmark = pytest.mark.patient


class Prometheus(Server):
    """With the deployed configuration and rules, in which minutes have become seconds."""

    def __init__(self, agent):
        super().__init__()
        self.target, self.token = "{}:{}".format(*agent.address), agent.token

    def prepare(self):
        rules = (DEPLOY / "alerts.yml").read_text().replace("[5m]", "[3s]")
        (self.folder / "alerts.yml").write_text(re.sub(r"for: \d+m", "for: 1s", rules))
        (self.folder / "wallprof-token").write_text(f"{self.token}\n")
        config = yaml.safe_load((DEPLOY / "prometheus.yml").read_text())
        config["global"] = {"evaluation_interval": "250ms"}
        config["scrape_configs"][0].update(
            scrape_interval="500ms", static_configs=[{"targets": [self.target]}]
        )
        (self.folder / "config.yml").write_text(yaml.safe_dump(config))
        flags = ("--config.file=config.yml", "--storage.tsdb.path=data")
        return ("prometheus", *flags, f"--web.listen-address={HOST}:{self.port}")

    def answers(self):
        with suppress(OSError):
            return fetch(f"http://{HOST}:{self.port}/-/ready")[0] == 200

    def query(self, expression):
        query = urllib.parse.urlencode({"query": expression})
        status, body = fetch(f"http://{HOST}:{self.port}/api/v1/query?{query}")
        assert status == 200, body
        return [series["metric"] for series in json.loads(body)["data"]["result"]]


def dashboard_queries():
    dashboard = json.loads((DEPLOY / "grafana-dashboard.json").read_text())
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            query = target["expr"].replace("$__rate_interval", "1m")
            yield query.replace("$instance", ".*").replace("$comm", ".*")


def test_prometheus_alerts_on_a_planted_lock_and_not_on_an_idle_server(spawn, agent, contended):
    idle = plant(spawn, "wait", "healthy_server")
    running = agent("-p", f"{contended.pid},{idle.pid}", "--no-children", "--interval", 0.5)
    with Prometheus(running) as prometheus:
        wait_until(lambda: prometheus.query('ALERTS{alertname=~".*Lock.*",alertstate="firing"}'))

        alerts = prometheus.query("count_over_time(ALERTS[5m])")
        assert {alert.get("comm") for alert in alerts} == {"lock_faults"}
        assert prometheus.query('process_offcpu_seconds_total{comm="wait_faults",reason="idle"}')
        for query in dashboard_queries():
            assert prometheus.query(query) or "goroutine" in query, query


def test_promtool_passes_the_rules_and_the_configuration():
    output_of(["promtool", "test", "rules", "alerts_test.yml"], cwd=DEPLOY)
    output_of(["promtool", "check", "config", "--syntax-only", "prometheus.yml"], cwd=DEPLOY)


def test_systemd_finds_the_unit_valid_and_confined(tmp_path):
    unit = tmp_path / "wallprof.service"
    unit.write_text(UNIT.replace("ExecStart=wallprof", f"ExecStart={WALLPROF}"))
    assert output_of(["sh", "-c", 'systemd-analyze verify "$0" 2>&1', unit]) == ""
    output_of(["systemd-analyze", "security", "--offline=true", "--threshold=30", unit])


def test_the_units_capabilities_and_settings_are_enough(agent, contended):
    names = re.search("AmbientCapabilities=(.*)", UNIT)[1].lower().replace("cap_", "+").split()
    capabilities = ",".join(["-all", *names])
    sets = [f"--{name}={capabilities}" for name in ("inh-caps", "ambient-caps", "bounding-set")]
    nobody = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs")
    with tempfile.TemporaryDirectory() as state:
        os.chown(state, 65534, 65534)
        settings = ("--config", DEPLOY / "agent.conf", "--dir", state)
        running = agent(*settings, "-p", contended.pid, prefix=(*nobody, *sets))
        running.metrics_when(lambda m: m.total("process_offcpu_seconds_total", reason="lock") > 0.1)
        running.stop()
    assert "warning" not in running.messages()


def test_the_daemonset_runs_an_agent_that_takes_its_arguments():
    pod = yaml.safe_load((DEPLOY / "daemonset.yaml").read_text())["spec"]["template"]["spec"]
    [container] = pod["containers"]
    needed = re.search("AmbientCapabilities=(.*)", UNIT)[1].replace("CAP_", "").split()

    assert pod["hostPID"]
    assert set(needed) <= set(container["securityContext"]["capabilities"]["add"])
    assert {m["name"] for m in container["volumeMounts"]} == {v["name"] for v in pod["volumes"]}
    said = wallprof(*container["args"], "--listen=wrong", "--token-file=/dev/null", status=1).stderr
    assert "/dev/null holds no credentials" in said


def test_the_image_installs_every_library_that_the_program_needs():
    """Those of Debian's base image apart."""
    given = re.compile(r"lib(c|m|z|lzma|asan|ubsan)\.so|ld-linux")
    last_stage = (DEPLOY / "Dockerfile").read_text().rpartition("FROM ")[2].split()
    needed = re.findall(r"NEEDED.*\[(.*)\]", output_of(["readelf", "-d", WALLPROF]))
    files = output_of(["dpkg", "-L", *(word for word in last_stage if word.startswith("lib"))])
    assert [name for name in needed if not given.match(name) and f"/{name}\n" not in files] == []


def test_every_page_that_parca_is_told_to_scrape_is_a_profile(agent, contended):
    [job] = yaml.safe_load((DEPLOY / "parca.yaml").read_text())["scrape_configs"]
    assert job["authorization"]["credentials_file"]
    running = agent("-p", contended.pid)
    query = urllib.parse.urlencode({**job["params"], "seconds": 1}, doseq=True)
    pages = [page for page in job["profiling_config"]["pprof_config"].values() if page["enabled"]]
    with ThreadPoolExecutor() as pool:
        bodies = list(pool.map(lambda page: running.fetch(f"{page['path']}?{query}"), pages))
    assert [body[:2] for body in bodies] == [b"\x1f\x8b"] * 3
