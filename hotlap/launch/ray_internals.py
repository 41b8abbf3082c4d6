"""The private names in Ray that Hotlap relies on. If one has gone or changed, Ray is not started.

Only a child process imports this, with the switches of ray_environment.py already set.
"""

import pkgutil
from typing import Any

from hotlap.launch.ray_environment import REINSTALL_RAY
from hotlap_core.errors import UserError

_CLUSTER_SWITCH = "ray._private.ray_constants:ENABLE_RAY_CLUSTER"
_PRIVATE_VALUES = {
    _CLUSTER_SWITCH: False,
    "ray._private.ray_constants:RAY_ENABLE_UV_RUN_RUNTIME_ENV": False,
    "ray._private.authentication.authentication_utils:is_token_auth_enabled": True,
    "ray._common.usage.usage_lib:usage_stats_enabled": False,
}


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


def fix_node_address(address: str) -> None:
    """`ray start` would either refuse a head on loopback, or swap that address for the LAN's."""
    _replace(_CLUSTER_SWITCH, True)
    _replace("ray._private.services:get_node_ip_address", lambda *_: address)
