"""The switches that make Ray contact nothing, and listen only where it is told to.

Ray reads them from the environment and the home folder as it is imported, so it always runs under
a child process. The caller's environment and any Ray of theirs are left alone.
"""

import os
import site
from importlib.metadata import version
from pathlib import Path

from hotlap_core.errors import UserError
from hotlap_core.processes.system import HOME_VARIABLE

# Ray's minimum. Our data goes over ZeroMQ, and the default is 30% of the memory.
OBJECT_STORE_BYTES = 80 * 2**20
DEEPEST_SOCKET_BYTES = len("/ray/session_2000-01-01_00-00-00_000000_1234567/sockets/plasma_store")
NODE_LABEL = "hotlap-node"
TRIAL_SLOT, HEAD_TRIAL_SLOT = "trial", "head-trial"
"""Ray resources that a comparison reserves. Every node has the first, and the head has both."""
# Before raising it, here and in pyproject.toml, pass the privacy tests of `make test-long`.
TESTED_RAY = "2.61"
REINSTALL_RAY = f"Run: pip install 'ray[default,tune]=={TESTED_RAY}.*'"


def refuse_untested_ray() -> None:
    """pip only warns when a later install moves Ray past Hotlap's bound."""
    if not (found := version("ray")).startswith(f"{TESTED_RAY}."):
        raise UserError(
            f"Ray {found} is installed, but Hotlap knows how to keep only Ray {TESTED_RAY} off the "
            f"network. {REINSTALL_RAY}"
        )


def private_ray_environment(home: Path, token: str) -> dict[str, str]:
    refuse_untested_ray()
    # Without this file a head asks three cloud metadata addresses where it is, opted out or not.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    (home / "ray-token").write_text(token)
    # RAY_ADDRESS and its like belong to some other cluster, and a proxy must carry none of ours.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith("RAY_") or name.lower().endswith("_proxy"))
    }
    return inherited | {
        HOME_VARIABLE: str(home),
        "PYTHONUSERBASE": site.getuserbase(),  # it would move with the home folder
        # A head from `ray start` would still report that it has opted out, so ours are ray.init's.
        "RAY_USAGE_STATS_ENABLED": "0",
        # Despite its name, 0 is what stops Ray on Linux from looking up the route to 8.8.8.8, and
        # from swapping 127.0.0.1 for the address that it finds. Every node is told its address.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # Other users of this machine can reach loopback, and Ray runs any code that it is sent.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN_PATH": str(home / "ray-token"),
        "RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL": "minor",
        # Any free port, so that the usual ones stay free for another Ray.
        "AUTOSCALER_METRIC_PORT": "0",
        "DASHBOARD_METRIC_PORT": "0",
        # The dashboard starts nine processes, which is slow where each file is scanned for viruses.
        "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "180",
        "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "180",
        # Under `uv run`, Ray would upload the working folder and rebuild the environment.
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        # Roles reserve nothing, and Ray would hide the GPU from a learner that reserves none.
        "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1",
        # Ray's guard counts other programs' memory too, and would answer by killing a role.
        "RAY_memory_monitor_refresh_ms": "0",
        # Roles keep the priority of whatever started them. Ray would put the learner last.
        "RAY_worker_niceness": "0",
        # Its own logs go to a temporary folder, and would grow to gigabytes over days.
        "RAY_ROTATION_MAX_BYTES": str(8 * 2**20),
        "RAY_ROTATION_BACKUP_COUNT": "1",
        # So it lists its log folder twice a second and not ten times, which is slow on Windows.
        "RAY_LOG_MONITOR_MANY_FILES_THRESHOLD": "0",
    }
