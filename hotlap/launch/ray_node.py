"""The process that owns Ray on a worker machine. It ends when Ray drops the node.

Only cluster/worker.py may start it, because that sets the switches which keep Ray private.
"""

import os
import signal
import sys

from ray._private import ray_constants, services
from ray.scripts.scripts import start

from hotlap.launch.child import when_parent_is_gone

if __name__ == "__main__":
    # An orderly exit would wait for a head that may be out of reach, and there is nothing to save.
    when_parent_is_gone(lambda: os.killpg(0, signal.SIGKILL))
    address, *options = sys.argv[1:]
    # `ray start` would either refuse a head on loopback, or swap that address for the LAN's.
    ray_constants.ENABLE_RAY_CLUSTER = True
    services.get_node_ip_address = lambda *_: address
    start.main([*options, f"--node-ip-address={address}", "--block"])
