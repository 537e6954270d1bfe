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
from export_readers import Pprof
from faults import plant
from harness import MS, ROOT, SECOND, WALLPROF, time_under, wallprof, workload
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
        rules = re.sub(r"\[\d+m\]", "[2s]", (DEPLOY / "alerts.yml").read_text())
        rules = rules.replace("spikes_total[2s]", "spikes_total[5m]")  # or a stall could hide it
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

    def get(self, page, **parameters):
        query = urllib.parse.urlencode(parameters)
        status, body = fetch(f"http://{HOST}:{self.port}/api/v1/{page}?{query}")
        assert status == 200, body
        return json.loads(body)["data"]

    def query(self, expression):
        return [series["metric"] for series in self.get("query", query=expression)["result"]]

    def blames(self, name):
        """The causes that the firing alerts of this name give."""
        return [
            alert["annotations"].get("cause")
            for alert in self.get("alerts")["alerts"]
            if alert["state"] == "firing" and alert["labels"]["alertname"] == name
        ]


def dashboard_queries():
    dashboard = json.loads((DEPLOY / "grafana-dashboard.json").read_text())
    targets = [target for panel in dashboard["panels"] for target in panel["targets"]]
    queries = [target["expr"] for target in targets + dashboard["annotations"]["list"]]
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        queries.append(f'count by ({label}) ({series}) unless on ({label}) vector(0)')
    for query in queries:
        yield re.sub(r"\$\w+", ".*", re.sub(r"\[(\$__rate_interval|1m)\]", "[5m]", query))


def causes_that_grew_most(running):
    """By each command that the agent has logged."""
    for pair in re.findall(r"p99 of shop .* wallprof diff (\S+) (\S+)", running.messages()):
        for service in json.loads(wallprof("diff", *pair, "--format", "json").stdout)["services"]:
            for cause in service["requests"]["causes"][:1]:
                if cause["delta_ns"] > 0:
                    yield cause["kind"], cause["resource"], cause["function"]


def assert_counted_once(metrics, own):
    labels = {"comm": "shop", "port": str(own["port"])}
    all_ns = SECOND * metrics.total("wallprof_request_duration_seconds_sum", **labels)
    causes_ns = SECOND * metrics.total("wallprof_request_seconds_total", **labels)
    lock_ns = SECOND * metrics.total("wallprof_request_seconds_total", cause="lock", **labels)

    assert metrics.total("wallprof_request_duration_seconds_count", **labels) == own["requests"]
    assert own["server_ns"] <= all_ns <= own["client_ns"] * 1.05
    assert causes_ns == pytest.approx(all_ns)
    unsure_ns = all_ns - own["lock_ns"] - own["requests"] * 20 * MS  # what stalls have added
    assert lock_ns == pytest.approx(own["lock_ns"], rel=0.1, abs=unsure_ns)


def request_time_under(running, folder, function):
    path = folder / "request.pprof"
    path.write_bytes(running.fetch("/debug/pprof/request?seconds=1&comm=shop"))
    return time_under(Pprof(path).stacks(), function)


@pytest.fixture
def in_memory():
    """A folder whose captures no busy disk can hold up."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield folder


def test_a_fault_fires_the_alerts_and_the_kept_captures_name_it(in_memory, spawn, agent, tmp_path):
    idle = plant(spawn, "wait", "healthy_server")
    shop = spawn(workload("agent_load"), "shop", 16).ready()
    running = agent("-p", f"{shop.pid},{idle.pid}", "--no-children", "--dir", in_memory)
    shop.go()
    with Prometheus(running) as prometheus:
        wait_until(lambda: prometheus.query("wallprof_request_p99_limit_seconds < 0.2"))
        shop.go()
        wait_until(lambda: request_time_under(running, tmp_path, "check_stock") > SECOND)
        wait_until(lambda: "lock" in prometheus.blames("WallprofSlowRequests"))
        wait_until(lambda: prometheus.blames("WallprofLockContention"))
        wait_until(lambda: prometheus.blames("WallprofLatencySpike"))
        named = ("lock", "stock_lock", "check_stock")
        wait_until(lambda: named in causes_that_grew_most(running))
        shop.go()

        assert not prometheus.query('count_over_time(ALERTS{comm="wait_faults"}[5m])')
        assert prometheus.query('process_offcpu_seconds_total{comm="wait_faults",reason="idle"}')
        for query in dashboard_queries():
            assert prometheus.query(query) or "goroutine" in query, query
        rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]

    own = shop.figures()
    metrics = running.metrics_when(
        lambda m: m.total("wallprof_request_duration_seconds_count") >= own["requests"]
    )
    assert_counted_once(running.settled(), own)
    assert {rule["health"] for rule in rules} == {"ok"}
    for query in [*dashboard_queries(), *(rule["query"] for rule in rules)]:
        for name in re.findall(r"(?<!:)\b(?:wallprof|process)_\w+", query):
            assert f"# TYPE {re.sub('_(bucket|count)$', '', name)} " in metrics.text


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
