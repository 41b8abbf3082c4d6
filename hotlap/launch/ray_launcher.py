"""Starts a private Ray that listens on loopback only and contacts nothing.

Ray reads its switches from the environment and the home folder as it is imported, so it runs under
a child process (ray_host.py). The caller's environment and any Ray of theirs are left alone.
"""

import os
import secrets
import site
from pathlib import Path

from hotlap.launch.child import Child
from hotlap_core.errors import RunError


def private_ray_environment(home: Path) -> dict[str, str]:
    # Without this file a head asks three cloud metadata addresses where it is, opted out or not.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    # RAY_ADDRESS and its like belong to some other cluster.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    return inherited | {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),  # it would move with HOME
        "RAY_USAGE_STATS_ENABLED": "0",
        # Despite its name, this is what stops Ray on Linux swapping 127.0.0.1 for the LAN address.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # Other users of this machine can reach loopback, and Ray runs any code that it is sent.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        # Any free port, so that the usual ones stay free for another Ray.
        "AUTOSCALER_METRIC_PORT": "0",
        "DASHBOARD_METRIC_PORT": "0",
        # Under `uv run`, Ray would upload the working folder and rebuild the environment.
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        # Roles reserve nothing, and Ray would hide the GPU from a learner that reserves none.
        "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1",
        # Ray's guard counts other programs' memory too, and would answer by killing a role.
        "RAY_memory_monitor_refresh_ms": "0",
        # A proxy from the environment must not carry Ray's own traffic off the machine.
        "no_proxy": "127.0.0.1,localhost,::1",
        "no_grpc_proxy": "127.0.0.1,localhost,::1",
    }


class RayLauncher:
    def __init__(self, scratch: Path, log: Path) -> None:
        self._host = Child(
            ["hotlap.launch.ray_host"], scratch, log, private_ray_environment(scratch)
        )

    def tick(self) -> bool:
        if (status := self._host.exit_status()) is not None:
            raise RunError(f"Ray's process died (exit status {status}).")
        return False

    def close(self) -> None:
        self._host.close()
