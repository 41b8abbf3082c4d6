"""Prometheus and Grafana beside a head: through Compose, or else from the programs on PATH."""

import contextlib
import json
import os
import shutil
import subprocess
import threading
import time
import urllib.parse
import urllib.request
import zlib
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import Any

from hotlap.cluster.addresses import LOOPBACK, free_port
from hotlap.cluster.state import State
from hotlap_core.tethered import tethered

DEPLOY_FOLDER = Path(__file__).parents[2] / "deploy"
_START_SECONDS = 120.0
_PULL_SECONDS = 900.0
_DOCKER_SECONDS = 20.0
_HOW_TO_GET = {
    "Prometheus": "`sudo apt install prometheus`, or from prometheus.io/download",
    "Grafana": "from grafana.com/grafana/download",
}


def _docker_runs() -> bool:
    try:
        for arguments in (["compose", "version"], ["info"]):
            command = ["docker", *arguments]
            subprocess.run(command, capture_output=True, timeout=_DOCKER_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def _grafana_command() -> list[str] | None:
    if not (found := shutil.which("grafana")):
        return None
    # Packages keep its own files under share/, and the archive keeps them beside bin/.
    prefix = Path(found).resolve().parents[1]
    home = prefix / "share/grafana" if (prefix / "share/grafana").is_dir() else prefix
    # Debian's program on PATH is a script that puts the system's own settings first.
    program = str(home / "bin/grafana") if (home / "bin/grafana").exists() else found
    return [program, "server", f"--homepath={home}", "--config=grafana/grafana.ini"]


def _get(url: str) -> Any:
    """None while nothing answers there. It never goes through a proxy."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with (
        contextlib.suppress(OSError, ValueError, HTTPException),
        opener.open(url, timeout=5) as got,
    ):
        return json.load(got)
    return None


class Monitoring:
    """Its folder holds deploy/'s files, with this run's scrape targets and Ray's token."""

    def __init__(self, state: State, ray_token: str) -> None:
        self._state = state
        self._folder = state.folder / "monitoring"
        for name in ("prometheus", "grafana"):
            shutil.copytree(
                DEPLOY_FOLDER / name,
                self._folder / name,
                dirs_exist_ok=True,
                copy_function=shutil.copyfile,
            )
            (self._folder / f"{name}-data").mkdir(exist_ok=True)
        state.write_text("monitoring/prometheus/ray-token", ray_token)
        self._targets: dict[str, object] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.settled = True
        self.urls: dict[str, str] = {}
        self.notes: list[str] = []

    def scrape(self, job: str, address_by_machine: dict[str, str]) -> None:
        """Prometheus watches these files, so a new machine needs no edit and no reload."""
        groups = [
            {"targets": [address], "labels": {"machine": name} if name else {}}
            for name, address in address_by_machine.items()
        ]
        if groups != self._targets.get(job):
            with contextlib.suppress(OSError):  # the next call tries again
                name = f"monitoring/prometheus/{job}-targets.json"
                self._state.write_text(name, json.dumps(groups))
                self._targets[job] = groups

    def start(self) -> None:
        """On a thread, since Docker may have to download both images while the run goes on."""
        self.settled = False
        self._thread.start()

    def _commands(self, prometheus_port: int) -> dict[str, list[str]]:
        if _docker_runs():
            project = f"hotlap-{zlib.crc32(bytes(self._folder)):08x}"
            file = DEPLOY_FOLDER / "compose.monitoring.yml"
            return {"Compose": ["docker", "compose", "-p", project, "-f", str(file), "up"]}
        commands = {}
        if prometheus := shutil.which("prometheus"):
            commands["Prometheus"] = [
                prometheus,
                "--config.file=prometheus/prometheus.yml",
                "--storage.tsdb.path=prometheus-data",
                f"--web.listen-address={LOOPBACK}:{prometheus_port}",
            ]
        if grafana := _grafana_command():
            commands["Grafana"] = grafana
        self.notes = [
            f"{name} is not on PATH, and no Docker engine runs. Start Docker, or get {name} {how}."
            for name, how in _HOW_TO_GET.items()
            if name not in commands
        ]
        return commands if prometheus else {}

    def _run(self) -> None:
        try:
            self._keep_up()
        except OSError as error:
            self.notes = [f"Prometheus and Grafana could not be run: {error}"]
        finally:
            self.settled = True  # `cluster up` waits for it

    def _keep_up(self) -> None:
        began_at, log_path = time.time(), self._state.folder / "monitoring.log"
        prometheus_port, grafana_port = free_port(LOOPBACK, 9090), free_port(LOOPBACK, 3000)
        prometheus, grafana = (f"http://{LOOPBACK}:{p}" for p in (prometheus_port, grafana_port))
        environment = os.environ | {
            "HOTLAP_MONITORING": str(self._folder),
            "HOTLAP_USER": f"{os.getuid()}:{os.getgid()}",
            "HOTLAP_PROMETHEUS_PORT": str(prometheus_port),
            "HOTLAP_PROMETHEUS_URL": prometheus,
            "GF_SERVER_HTTP_PORT": str(grafana_port),
        }
        with contextlib.ExitStack() as stack:
            log = stack.enter_context(log_path.open("wb"))
            options: Any = {"cwd": self._folder, "env": environment, "stdout": log, "stderr": log}
            processes = {
                name: stack.enter_context(tethered(command, gently=True, **options))
                for name, command in self._commands(prometheus_port).items()
            }

            missing = self.notes

            def note(*troubles: str) -> bool:
                """False once a program has ended, which then is the trouble to name."""
                ended = [
                    f"{n} has ended" for n, each in processes.items() if each.poll() is not None
                ]
                self.notes = [*missing, *(f"{each}. See {log_path}." for each in ended or troubles)]
                return not ended

            def confirm(ready: Callable[[], object], failure: str) -> bool:
                """Past the deadline nobody waits for it, but a slow resume may still get there."""
                seconds = _PULL_SECONDS if "Compose" in processes else _START_SECONDS
                deadline = time.monotonic() + seconds
                while not ready():
                    late = time.monotonic() > deadline
                    if not note(*[failure] * late) or self._closing.wait(0.5):
                        return False
                    self.settled |= late
                return True

            # Samples of an earlier run would answer a plain query too.
            query = urllib.parse.urlencode({"query": f"timestamp(hotlap_run_steps) > {began_at}"})

            def scraped() -> object:
                return (got := _get(f"{prometheus}/api/v1/query?{query}")) and got["data"]["result"]

            if processes and confirm(scraped, "Prometheus has not scraped the run"):
                self.urls = {"prometheus": prometheus}
                if processes.keys() != {"Prometheus"} and confirm(
                    lambda: _get(f"{grafana}/api/health"), "Grafana does not answer"
                ):
                    self.urls = self.urls | {"grafana": f"{grafana}/d/hotlap"}
            while True:
                note()
                self.settled = True
                if self._closing.wait(1.0):
                    break

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(3 * _DOCKER_SECONDS)
