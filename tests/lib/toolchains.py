"""
The compilers and interpreters that wallprof is tried on, for tests and benchmarks. Each is
installed when first used; `toolchains.py download` and `build` do the slow parts ahead of time.
"""

import fcntl
import json
import os
import shutil
import sys
from functools import cache
from pathlib import Path

from harness import BUILD, ROOT
from servers import output_of

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wallprof"
WORKLOADS = ROOT / "tests/workloads"
BUILD_SECONDS = 600
DEBIAN_GO, NEWEST_GO = "1.19", "1.26"
DEBIAN_PYTHON = "3.11"
# A "t" marks a free-threaded build.
ALL_PYTHONS = ("3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15")
PYTHONS = (
    ALL_PYTHONS
    if os.environ.get("WALLPROF_TEST_ALL_VERSIONS")
    else ("3.8", "3.14t", "3.15")
)
OLDEST_JAVA, DEBIAN_JAVA, NEWEST_JAVA = "8", "17", "25"
JAVAS = (
    (OLDEST_JAVA, "11", DEBIAN_JAVA, "21", NEWEST_JAVA)
    if os.environ.get("WALLPROF_TEST_ALL_VERSIONS")
    else (OLDEST_JAVA, DEBIAN_JAVA, NEWEST_JAVA)
)
VIRTUAL_THREAD_JAVAS = [version for version in JAVAS if int(version) >= 21]
OLDEST_NODE, NEWEST_NODE = "18", "26"
NODES = (
    ("system", OLDEST_NODE, "20", "22", "24", "25", NEWEST_NODE)
    if os.environ.get("WALLPROF_TEST_ALL_VERSIONS")
    else (OLDEST_NODE, NEWEST_NODE)
)
DOTNET = "10"
DEBIAN_RUBY = "3.1"
RUBIES = (
    (DEBIAN_RUBY, "3.2", "3.3", "3.4", "4.0")
    if os.environ.get("WALLPROF_TEST_ALL_VERSIONS")
    else (DEBIAN_RUBY, "4.0")
)
DEBIAN_PHP = "8.2"
PHPS = ("8.1", DEBIAN_PHP, "8.5")
# It then needs no ICU library, and leaves no sockets in /tmp when it is killed.
DOTNET_SETTINGS = {
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    "DOTNET_EnableDiagnostics_IPC": "0",
    "DOTNET_EnableDiagnostics_Debugger": "0",
}

GO_STYLES = {
    "plain": [],
    "stripped": ["-ldflags=-s -w"],
    "pie": ["-buildmode=pie", "-ldflags=-s -w"],
    # The system's linker leaves Go's table without a section of its own.
    "cgo": ["-buildmode=pie", "-ldflags=-linkmode=external"],
    "cgo-stripped": ["-buildmode=pie", "-ldflags=-linkmode=external -s -w"],
}


def from_conda_forge(package: str, version: str, program: str, spec: str = "") -> Path:
    prefix = CACHE / f"{package}-{version}"
    finished = prefix / "installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "conda.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            if not shutil.which("micromamba"):
                raise LookupError(f"{package} {version} is from conda-forge: install micromamba")
            shutil.rmtree(prefix, ignore_errors=True)
            output_of(
                ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix]
                + ["--override-channels", "--channel", "conda-forge"]
                + [spec or f"{package}={version}"],
                BUILD_SECONDS,
            )
            finished.touch()
    return prefix / program


def python(version: str) -> Path:
    if version == DEBIAN_PYTHON:
        return Path(f"/usr/bin/python{version}")
    spec = f"python={version[:-1]}=*t" if version.endswith("t") else ""
    return from_conda_forge("python", version, f"bin/python{version}", spec)


def php(version: str) -> Path:
    if version == DEBIAN_PHP:
        return Path(f"/usr/bin/php{version}")
    return from_conda_forge("php", version, "bin/php")


def ruby(version: str) -> Path:
    if version == DEBIAN_RUBY:
        return Path(f"/usr/bin/ruby{version}")
    return from_conda_forge("ruby", version, "bin/ruby")


def go(version: str) -> Path:
    if version == DEBIAN_GO:
        return Path(f"/usr/lib/go-{version}/bin/go")
    return from_conda_forge("go-nocgo", version, "bin/go")


def java(version: str) -> Path:
    if version == DEBIAN_JAVA:
        return Path("/usr/bin/java")
    return from_conda_forge("openjdk", version, "bin/java").resolve()


@cache
def java_classes() -> Path:
    folder = BUILD.resolve() / "java"
    sources = (WORKLOADS / "stacks").glob("*.java")
    output_of(["javac", "--release", OLDEST_JAVA, "-d", folder, *sources], BUILD_SECONDS)
    return folder


def node(version: str) -> Path:
    if version == "system":
        return Path(shutil.which("node") or "node")
    return from_conda_forge("nodejs", version, "bin/node")


def geckodriver() -> Path:
    return from_conda_forge("geckodriver", "0.37", "bin/geckodriver")


def dotnet() -> Path:
    return from_conda_forge("dotnet-sdk", DOTNET, "lib/dotnet/dotnet")


@cache
def dotnet_build(source: Path) -> Path:
    """With the compiler alone: `dotnet build` would ask a package server."""
    sdk = dotnet().parent
    program = BUILD.resolve() / "dotnet" / f"{source.stem}.dll"
    program.parent.mkdir(exist_ok=True)
    compiler = next(sdk.glob("sdk/*/Roslyn/bincore/csc.dll"))
    libraries = sdk.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")
    command = [dotnet(), compiler, f"-out:{program}", source, *(f"-r:{dll}" for dll in libraries)]
    output_of(command, BUILD_SECONDS, env={**os.environ, **DOTNET_SETTINGS})
    framework = {"name": "Microsoft.NETCore.App", "version": f"{DOTNET}.0.0"}
    settings = json.dumps({"runtimeOptions": {"framework": framework}})
    program.with_suffix(".runtimeconfig.json").write_text(settings)
    return program


@cache
def go_build(source: Path, version: str, style: str = "plain") -> Path:
    """`source` is a file, or a folder with a go.mod."""
    program = BUILD.resolve() / "go" / f"{version}-{style}" / source.stem
    settings = {
        **os.environ,
        "CC": "gcc",
        "CGO_ENABLED": str(int(style.startswith("cgo"))),
        "GOCACHE": str(CACHE / "go-build"),
        "GOFLAGS": "-buildvcs=false",
        "GOPROXY": "off",
        "GOROOT": "",
        "GOTOOLCHAIN": "local",
    }
    folder, what = (source, ".") if source.is_dir() else (source.parent, source.name)
    command = [go(version), "build", *GO_STYLES[style], "-o", program, what]
    output_of(command, BUILD_SECONDS, cwd=folder, env=settings)
    return program


@cache
def cargo_build(source: Path) -> Path:
    """With Debian's crates. Built in a copy, as cargo writes its lock file beside the sources."""
    folder = BUILD.resolve() / source.name
    shutil.copytree(source, folder, dirs_exist_ok=True)
    offline = (
        *("--offline", "--config", 'source.crates-io.replace-with="debian"'),
        *("--config", 'source.debian.directory="/usr/share/cargo/registry"'),
    )
    settings = {"PATH": "/usr/bin:/bin", "CARGO_HOME": str(folder / "home")}
    output_of(["cargo", "build", "--release", *offline], BUILD_SECONDS, cwd=folder, env=settings)
    return folder / "target/release" / source.name


def download() -> None:
    """All that comes from conda-forge. It must need none of the tests' Debian packages."""
    for version in PYTHONS:
        python(version)
    for version in JAVAS:
        java(version)
    for version in NODES:
        node(version)
    for version in PHPS:
        php(version)
    for version in RUBIES:
        ruby(version)
    dotnet()
    geckodriver()
    go(NEWEST_GO)


def build() -> None:
    """Go compiles its library anew for each version and kind of linking, and keeps the result."""
    for version, cgo in ((DEBIAN_GO, "cgo"), (NEWEST_GO, "cgo-stripped")):
        go_build(ROOT / "examples/catalog", version)
        go_build(WORKLOADS / "go/waits.go", version, "pie")
        go_build(WORKLOADS / "go/calls_c.go", version, cgo)
        go_build(WORKLOADS / "go/called_back", version, "cgo")
    cargo_build(WORKLOADS / "tokio_lock")


if __name__ == "__main__":
    {"download": download, "build": build}[sys.argv[1]]()
