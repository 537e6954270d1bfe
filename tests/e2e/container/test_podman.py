"""Real containers, run by Podman from images that are made of local files."""

import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import yaml
from agents import Metrics
from cgroups import hierarchies
from containers import Host, Podman, libraries_of
from harness import MS, ROOT, TIMEOUT, WALLPROF, time_under, wallprof
from native_builds import compiled
from procfs import wait_until

pytestmark = pytest.mark.patient

# Hosts of a bridge that exists only in the tests' own network namespace.
SUBNET, FRONT, BACK = "10.89.7.0/24", "10.89.7.2", "10.89.7.3"
MUSL = f"/lib/ld-musl-{os.uname().machine}.so.1"
NOBODY = 65534
REQUESTS = 25
APP = 'ENTRYPOINT ["/srv/app"]'


@pytest.fixture(scope="module")
def folder():
    """Other users must reach it, and it must be on a disk."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as path:
        os.chmod(path, 0o755)
        yield lambda name: (Path(path, name).mkdir(), Path(path, name))[1]


@pytest.fixture(scope="module")
def host(folder):
    with Host() as made:
        yield made


@pytest.fixture(scope="module")
def debian_root(folder):
    program = compiled(folder("glibc"), ["gcc", "-g"], "native/two_tiers.c")
    return {"/srv/app": program, **{path: path for path in libraries_of(program)}}


@pytest.fixture(scope="module")
def podman(host, folder, debian_root):
    engine = Podman(host, folder("podman"))
    program = compiled(folder("musl"), ["musl-gcc", "-g"], "native/two_tiers.c")
    engine.make_image("debian", debian_root, APP)
    engine.make_image("musl", {"/srv/app": program, MUSL: MUSL}, APP)
    return engine


@pytest.fixture(scope="module")
def shop(podman):
    """The ids of a front end on glibc, and of a back end on musl in a user namespace."""
    podman("network", "create", "--disable-dns", "--subnet", SUBNET, "shop")
    back = ("--network=shop", f"--ip={BACK}", "--uidmap=0:200000:65536")
    front = ("--network=shop", f"--ip={FRONT}")
    return {
        "stock": podman.run("stock", "musl", "back", options=back),
        "web": podman.run("web", "debian", "front", BACK, options=front),
    }


@pytest.fixture(scope="module")
def load(host, shop, debian_root):
    """Makes requests of the front end, and returns how long they took."""
    return lambda count: int(
        host.output_of(debian_root["/srv/app"], "client", FRONT, count).split()[1]
    )


@pytest.fixture(scope="module")
def recorded(host, tmp_path_factory):
    return lambda *words: host.record(tmp_path_factory.mktemp("capture") / "x.wallprof", *words)


def briefly():
    time.sleep(0.1)


def containers_in(capture):
    return {thread.get("container") for thread in capture.json("--idle")["threads"]}


@pytest.fixture(scope="module")
def both(recorded, load):
    return recorded(lambda: load(REQUESTS), "--container", "web", "--container", "stock")


def test_a_request_across_two_containers_is_explained_with_names_from_both(both, shop):
    capture, client_ns = both
    report = capture.json()
    requests = report["requests"]
    [cause] = [cause for cause in requests["causes"] if cause["kind"] == "sleep"]

    # The client may have its last reply, and end the recording, before that write has returned.
    assert requests["count"] in (REQUESTS - 1, REQUESTS)
    assert 20 * MS <= requests["mean_ns"] <= client_ns / requests["count"]
    assert (cause["container"], cause["container_id"]) == ("stock", shop["stock"])
    assert "look_up_stock" in cause["stack"] and cause["request_ns"] > 15 * MS
    assert cause["via"] == [f"{BACK}:8000"]
    assert {s["comm"]: s["container"] for s in report["services"]} == {
        "front": "web",
        "back": "stock",
    }
    stacks = capture.folded()
    assert time_under(stacks, "front", "main", "serve", "ask_back_end", "call")
    assert time_under(stacks, "back", "main", "serve", "look_up_stock")
    assert re.search(r"^front \(pid \d+\) in container web on ", capture.report(), re.MULTILINE)
    assert re.search(r"back \(pid \d+\) in container stock", capture.report())


def test_the_page_names_the_containers(both, page, tmp_path):
    both[0].report("-o", tmp_path / "report.html")
    page.open(tmp_path / "report.html")
    page.until(lambda: "front in container web on " in page.find("body").text)
    assert "in container stock" in page.run("return document.body.textContent")


def test_exclude_hides_a_containers_name(both):
    for form in ("text", "json"):
        shown = both[0].report("--format", form, "--exclude", "^stock$", "--idle")
        assert not re.search(r"\bstock\b", shown)


def test_naming_only_the_front_end_follows_its_calls_to_the_back_end(host, load, shop, tmp_path):
    path = tmp_path / "front.wallprof"

    def until_followed():
        report = ("report", path, "--format=text")
        wait_until(lambda: load(10) and "look_up_stock" in wallprof(*report, status=None).stdout)
        load(REQUESTS)

    capture, _ = host.record(path, until_followed, "--container", "web")
    causes = capture.json()["requests"]["causes"]
    links = [link for cause in causes for link in (cause, *cause["branches"])]

    assert containers_in(capture) == {"web"}
    assert f"wallprof --container {shop['web'][:12]},{shop['stock'][:12]}\n" in capture.report()
    assert any(
        link.get("container") == "stock" and "look_up_stock" in link["stack"] for link in links
    )


def test_no_follow_stays_in_the_container(recorded, load, shop):
    capture, _ = recorded(lambda: load(5), "--container", shop["web"][:10], "--no-follow")
    assert containers_in(capture) == {"web"}
    assert not capture.sql("SELECT * FROM frames WHERE name = 'look_up_stock'")


def counter(host, container, name, key):
    """One of the container's cgroup, which moves only when its limit is felt."""
    [mount] = [mount for _, mount, has_it in hierarchies(name.split(".")[0]) if has_it]
    text = Path(f"{mount}{host.cgroup}/libpod-{container}/{name}").read_text()
    return int(re.search(rf"^{key} (\d+)", text, re.MULTILINE)[1])


def until_grown(read, by):
    start = read()
    wait_until(lambda: read() >= start + by, "the limit is felt")


def test_a_cpu_quota_is_blamed_on_its_container(podman, host, recorded):
    container = podman.run("miller", "debian", "grind", options=("--network=none", "--cpus=0.03"))
    capture, _ = recorded(
        lambda: until_grown(lambda: counter(host, container, "cpu.stat", "nr_throttled"), 5),
        *("--container", "miller"),
    )
    podman.remove("miller")

    [finding, *_] = [f for f in capture.json()["findings"] if f["kind"] == "throttled"]
    assert " of container miller, quota 3.0 ms per 100 ms" in finding["resource"]
    assert "grind" in finding["stack"]


def test_a_memory_limit_shows_as_faults_on_the_file_by_its_inner_path(podman, host, recorded):
    data = podman.folder / "index"
    with data.open("wb", buffering=0) as file:
        file.write(b"x" * (24 << 20))
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    options = ("--network=none", "--memory=16m", f"--volume={data}:/data/index:ro")
    container = podman.run("search", "musl", "scan", "/data/index", options=options)
    capture, _ = recorded(
        lambda: until_grown(lambda: counter(host, container, "memory.stat", "pgfault"), 1000),
        *("--container", "search"),
    )
    podman.remove("search")

    faults = [f for f in capture.json()["findings"] if f["kind"] == "fault"]
    assert any("/data/index" in f["resource"] and "scan" in f["stack"] for f in faults)


def test_a_pod_is_all_of_its_containers_under_the_names_they_have_now(podman, host, recorded):
    podman("pod", "create", "--name=cart", "--network=none", *podman.placement)
    podman.run("old", "debian", options=("--pod", "cart"))
    podman.run("sidecar", "musl", options=("--pod", "cart"))
    podman("rename", "old", "basket")
    capture, _ = recorded(briefly, "--container", "cart")
    podman("pod", "rm", "--force", "--time=0", "cart")

    places = {(t["pod"], t["container"]) for t in capture.json("--idle")["threads"]}
    assert places == {("cart", "basket"), ("cart", "sidecar")}


@pytest.fixture(scope="module")
def rootless(host, folder, debian_root):
    engine = Podman(host, folder("rootless"), user=NOBODY)
    engine.make_image("debian", debian_root, APP)
    return engine


def test_a_rootless_container_is_found_by_name_and_told_from_roots(rootless, shop, host, recorded):
    container = rootless.run("web", "debian")
    said = wallprof("--container", "web", prefix=host.inside, status=1).stderr
    rootless("rename", "web", "mine")
    capture, _ = recorded(briefly, "--container", "mine,stock")
    rootless.remove("mine")

    assert "web fits 2 containers" in said
    assert f"web ({container[:12]})" in said and f"web ({shop['web'][:12]})" in said
    assert containers_in(capture) == {"mine", "stock"}
    assert time_under(capture.folded(), "rest", "main", "rest")


def test_the_tools_and_triage_take_a_container(podman, host, shop):
    podman.run("idler", "debian")
    tool = wallprof("offcputime", "--container", "idler", "-f", 1, prefix=host.inside).stdout
    triage = ("triage", "--container", "idler", "-d", 0.3, "--format", "json")
    verdict = wallprof(*triage, prefix=host.inside).stdout
    podman.remove("idler")

    assert {line.split(";")[0] for line in tool.splitlines()} == {"rest"}
    assert json.loads(verdict)["scope"] == "container idler"
    assert {process["comm"] for process in json.loads(verdict)["processes"]} <= {"rest"}


def scrape(host, url, token):
    curl = ("curl", "--silent", "--noproxy", "*", "--header", f"Authorization: Bearer {token}")
    result = subprocess.run([*host.inside, *curl, url], capture_output=True, timeout=TIMEOUT)
    return result.stdout


def test_the_agent_goes_on_with_the_next_container_of_the_name(podman, host, spawn, tmp_path):
    podman.run("worker", "debian")
    (tmp_path / "token").write_text("t" * 32)
    settings = ("--interval", 0.25, "--keep", 0, "--token-file", tmp_path / "token")
    agent = (WALLPROF, "agent", "--container=worker", "--listen=127.0.0.1:9001")
    spawn(*host.inside, *agent, *settings)

    def seen(comm):
        metrics = Metrics(scrape(host, "http://127.0.0.1:9001/metrics", "t" * 32).decode())
        return metrics.total("process_offcpu_seconds_total", comm=comm, container="worker")

    wait_until(lambda: seen("rest"), "the first container is seen")
    podman.remove("worker")
    podman.run("worker", "debian", "back")
    wait_until(lambda: seen("back"), "the second container is seen")
    podman.remove("worker")


def daemonset_as_options(pod, volumes):
    """Podman's words for the pod's rights. A key that is not known here fails the test."""
    [container] = pod["containers"]
    context = dict(container["securityContext"])
    capabilities = context.pop("capabilities")
    profiles = {"seccomp": "seccompProfile", "apparmor": "appArmorProfile"}
    options = [
        f"--user={context.pop('runAsUser')}",
        *(f"--cap-drop={name}" for name in capabilities["drop"]),
        *(f"--cap-add={name}" for name in capabilities["add"]),
        *["--pid=host"] * pod["hostPID"],
        *["--read-only", "--read-only-tmpfs=false"] * context.pop("readOnlyRootFilesystem"),
        *["--security-opt=no-new-privileges"] * (not context.pop("allowPrivilegeEscalation")),
        *(
            f"--security-opt={name}=unconfined"
            for name, key in profiles.items()
            if context.pop(key)["type"] == "Unconfined"
        ),
        f"--memory={container['resources']['limits']['memory'].removesuffix('i')}",
        "--cgroupns=private",
        # The test may run with raised limits, which a pod cannot ask for.
        *(f"--ulimit={limit}" for limit in ("memlock=65536", "nofile=4096", "nproc=4096")),
    ]
    assert not context
    for mount in container["volumeMounts"]:
        (volumes / mount["name"]).mkdir()
        mode = "ro" if mount.get("readOnly") else "rw"
        options.append(f"--volume={volumes / mount['name']}:{mount['mountPath']}:{mode}")
    return options


def test_the_image_works_with_exactly_the_rights_of_the_daemonset(podman, host, load, folder):
    pod = yaml.safe_load((ROOT / "deploy/daemonset.yaml").read_text())["spec"]["template"]["spec"]
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    [program] = re.findall(r"^COPY --from=build \S+ (\S+)", dockerfile, re.MULTILINE)
    files = {program: WALLPROF, **{path: path for path in libraries_of(WALLPROF)}}
    podman.make_image("wallprof", files, *re.findall(r"^ENTRYPOINT .*", dockerfile, re.MULTILINE))
    volumes, address = folder("volumes"), "10.89.7.4"
    options = [*daemonset_as_options(pod, volumes), "--network=shop", f"--ip={address}"]
    (volumes / "token/token").write_text("t" * 32)
    arguments = [word.replace("$(NODE_NAME)", "node") for word in pod["containers"][0]["args"]]
    podman.start("agent", "wallprof", *arguments, "--interval=0.5", options=options)
    wait_until(lambda: re.search("wallprof: recording |hint: ", podman.log("agent")))
    assert "wallprof: recording " in podman.log("agent"), podman.log("agent")
    url = f"http://{address}:9747"

    def both_tiers_are_seen():
        load(REQUESTS)
        metrics = Metrics(scrape(host, f"{url}/metrics", "t" * 32).decode())
        return metrics.total("process_offcpu_seconds_total", container="stock", reason="sleep")

    wait_until(both_tiers_are_seen)
    # As `kubectl exec` would.
    inside = ("exec", "agent", "wallprof")
    report = (*inside, "report", "/var/lib/wallprof", "--format=folded", "--idle")
    whole = re.compile(r"^back;.*main;serve;look_up_stock;.*do_nanosleep", re.MULTILINE)

    def kept_stacks_are_whole():
        load(5)
        command = [*host.inside, *podman.command, *report]
        result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
        return whole.search(result.stdout)

    wait_until(kept_stacks_are_whole)
    chosen = json.loads(podman(*inside, "--container=stock", "-d", 0.1, "--format=json", "--idle"))
    podman("stop", "--time", TIMEOUT, "agent")

    assert [thread["container"] for thread in chosen["threads"]] == ["stock"]
    assert not re.search("CAP_|sudo|[Pp]ermi|refuse", podman.log("agent")), podman.log("agent")
    assert podman("inspect", "--format={{.State.ExitCode}}", "agent") == "0"
