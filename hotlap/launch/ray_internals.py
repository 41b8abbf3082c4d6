"""The private names in Ray that Hotlap relies on. If one has gone or changed, Ray is not started.

Only a child process imports this, with the switches of ray_environment.py already set.
"""

import inspect
import pkgutil
from typing import Any

from hotlap.launch.ray_environment import REINSTALL_RAY
from hotlap_core.errors import UserError
from hotlap_core.transport.endpoints import private_port

_CLUSTER_SWITCH = "ray._private.ray_constants:ENABLE_RAY_CLUSTER"
_PRIVATE_VALUES = {
    _CLUSTER_SWITCH: False,
    "ray._private.ray_constants:RAY_ENABLE_UV_RUN_RUNTIME_ENV": False,
    "ray._private.authentication.authentication_utils:is_token_auth_enabled": True,
    "ray._common.usage.usage_lib:usage_stats_enabled": False,
}
_START_RAYLET = "ray._private.services:start_raylet"
_AGENT_PORTS = ("metrics_agent_port", "metrics_export_port", "runtime_env_agent_port")
_HTTP_PORT = "dashboard_agent_listen_port"


def _refusal(name: str, trouble: str) -> UserError:
    return UserError(f"Hotlap cannot keep this Ray private: {name} {trouble}. {REINSTALL_RAY}")


def _find(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        raise _refusal(name, "is gone") from None


def _replace(name: str, value: object) -> None:
    _find(name)  # assigning to a name that has gone would succeed, and do nothing
    module, _, attribute = name.partition(":")
    setattr(_find(module), attribute, value)


def check_private() -> None:
    """Asks Ray whether it has obeyed the switches, since it ignores any that it does not know."""
    for name, wanted in _PRIVATE_VALUES.items():
        found = _find(name)
        if bool(found() if callable(found) else found) != wanted:
            raise _refusal(name, f"is not {wanted}")


def choose_agent_ports() -> None:
    """Or a node waits for its two agents to choose, and gives up if their imports take 15 s."""
    start_raylet, persist_port = _find(_START_RAYLET), _find("ray._raylet:persist_port")

    def with_ports(*arguments: Any, **options: Any) -> Any:
        given = inspect.signature(start_raylet).bind(*arguments, **options).arguments
        given |= {name: given[name] or private_port() for name in _AGENT_PORTS}
        # The raylet has no flag for this one, and looks for the file that the agent would write.
        given[_HTTP_PORT] = private_port()
        persist_port(given["session_dir"], given["node_id"], _HTTP_PORT, given[_HTTP_PORT])
        return start_raylet(**given)

    _replace(_START_RAYLET, with_ports)


def fix_node_address(address: str) -> None:
    """`ray start` would either refuse a head on loopback, or swap that address for the LAN's."""
    _replace(_CLUSTER_SWITCH, True)
    _replace("ray._private.services:get_node_ip_address", lambda *_: address)
