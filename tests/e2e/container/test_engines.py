"""Docker, containerd and CRI-O, by state files that are laid out as they write them."""

import hashlib
import json
import os
import re
from contextlib import ExitStack

import pytest
from cgroups import Cgroup
from containers import Host
from harness import Process, wallprof

pytestmark = pytest.mark.patient

SHIM = "containerd-shim-runc-v2"
MONITOR = """#!/bin/sh
cd "$BUNDLE"
sh -c 'echo $$ > "$CGROUP/cgroup.procs" && echo ready && exec sleep infinity'
echo gone
"""
HOSTILE = "a\x1b[2Jb"


def id_of(label):
    return "ab" + hashlib.sha256(label.encode()).hexdigest()[2:]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


class Node:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.top = stack.enter_context(Cgroup(version=2))
        self.groups = stack.enter_context(ExitStack())
        self.host = stack.enter_context(Host())
        for name in (SHIM, "conmon"):
            (folder / name).write_text(MONITOR)
            (folder / name).chmod(0o755)

    def start(self, cgroup, bundle, monitor, *arguments):
        group = self.groups.enter_context(Cgroup(parent=self.top, name=cgroup))
        bundle.mkdir(parents=True, exist_ok=True)
        env = {**os.environ, "BUNDLE": str(bundle), "CGROUP": str(group.path)}
        process = Process([*self.host.inside, self.folder / monitor, *arguments], env=env)
        self.stack.callback(process.kill)
        process.ready()

    def docker(self, label, name):
        container = id_of(label)
        state = self.folder / "data/containers" / container
        bundle = self.folder / "task/moby" / container
        write(state / "config.v2.json", {"Name": f"/{name}", "Config": {"Labels": None}})
        mounts = [{"source": "proc"}, {"source": f"{state}/hostname"}]
        write(bundle / "config.json", {"mounts": mounts, "limit": 2**64 - 1})
        self.start(f"docker-{container}.scope", bundle, SHIM)

    def containerd(self, namespace, pod, name):
        container, sandbox = id_of(f"{namespace}/{pod}/{name}"), id_of(f"{namespace}/{pod}")
        names = {"container-name": name, "sandbox-name": pod, "sandbox-namespace": namespace}
        annotations = {f"io.kubernetes.cri.{key}": value for key, value in names.items()}
        annotations["io.kubernetes.cri.sandbox-id"] = sandbox
        write(self.folder / "task/k8s.io" / container / "config.json", {"annotations": annotations})
        self.start(f"cri-containerd-{container}.scope", self.folder / "task/k8s.io" / sandbox, SHIM)

    def cri_o(self, namespace, pod, name):
        container = id_of(f"{namespace}/{pod}/{name}")
        bundle = self.folder / "overlay-containers" / container / "userdata"
        names = {"container.name": name, "pod.name": pod, "pod.namespace": namespace}
        annotations = {f"io.kubernetes.{key}": value for key, value in names.items()}
        annotations["io.kubernetes.cri-o.SandboxID"] = id_of(f"{namespace}/{pod}")
        write(bundle / "config.json", {"annotations": annotations})
        arguments = ("-b", bundle, "-c", container, "-n", f"k8s_{name}_{pod}")
        self.start(f"crio-{container}.scope", bundle, "conmon", *arguments)

    def broken(self):
        bundle = self.folder / "task/moby" / id_of("broken")
        bundle.mkdir(parents=True)
        os.mkfifo(bundle / "config.json")
        self.start(id_of("broken"), bundle, SHIM)

    def chosen(self, names):
        words = ("--container", names, "-d", 0.05, "--format", "json", "--idle")
        threads = json.loads(wallprof(*words, prefix=self.host.inside).stdout)["threads"]
        return sorted(
            "/".join(thread[key] for key in ("namespace", "pod", "container") if key in thread)
            for thread in threads
        )

    def refusal(self, *words, status=1):
        return wallprof(*words, prefix=self.host.inside, status=status).stderr


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with ExitStack() as stack:
        made = Node(tmp_path_factory.mktemp("node"), stack)
        made.docker("db", "db")
        made.docker("hostile", HOSTILE)
        made.containerd("shop", "web-1", "nginx")
        made.containerd("shop", "web-1", "envoy")
        made.containerd("test", "web-1", "nginx")
        made.cri_o("shop", "cart", "cart")
        made.cri_o("shop", "cart", "cache")
        made.broken()
        yield made


def test_names_paths_pods_and_id_prefixes_choose_containers_of_every_engine(node):
    assert node.chosen(f"db,shop/web-1,cache,{id_of('test/web-1/nginx')[:8]}") == [
        "db",
        "shop/cart/cache",
        "shop/web-1/envoy",
        "shop/web-1/nginx",
        "test/web-1/nginx",
    ]


def test_a_pod_goes_before_its_namesake_and_a_container_without_state_has_its_id(node):
    short = id_of("broken")[:12]
    assert node.chosen(f"cart,{short}") == [short, "shop/cart/cache", "shop/cart/cart"]


@pytest.mark.parametrize("word, count", [("nginx", 2), ("web-1", 3), ("ab", 8)])
def test_an_ambiguous_word_gets_the_candidates(node, word, count):
    said = node.refusal("--container", word)
    assert f"{word} fits {count} containers" in said
    assert f"test/web-1/nginx ({id_of('test/web-1/nginx')[:12]})" in said


def test_an_unknown_name_gets_similar_ones_or_all_as_plain_text(node):
    similar, everything = (node.refusal("--container", word) for word in ("ENV", "zzz"))
    assert re.search(r"similar ones: shop/web-1/envoy \(\w{12}\)$", similar)
    assert "db (" in everything and "[2Jb" in everything and "\x1b" not in everything


def test_a_container_excludes_other_targets_and_needs_a_name(node):
    for words in (("--container", "db", "-p", 1), ("-a", "--container", "db")):
        assert "second target" in node.refusal(*words, status=2)
    assert "not empty" in node.refusal("--container", ",", status=2)
