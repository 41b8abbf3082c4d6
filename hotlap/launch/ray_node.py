"""The process that owns Ray on a worker machine. It ends when Ray drops the node.

Only cluster/worker.py may start it, because that sets the switches which keep Ray private.
"""

import os
import signal
import sys

from ray.scripts.scripts import start

from hotlap.launch.child import leave_ending, when_parent_is_gone
from hotlap.launch.ray_internals import check_private, fix_node_address
from hotlap.launch.roles import ending_for
from hotlap_core.errors import UserError

if __name__ == "__main__":
    # An orderly exit would wait for a head that may be out of reach, and there is nothing to save.
    when_parent_is_gone(lambda: os.killpg(0, signal.SIGKILL))
    address, *options = sys.argv[1:]
    try:
        check_private()
        fix_node_address(address)
    except UserError as error:
        leave_ending(ending_for("Ray node", error))
        sys.exit(2)
    start.main([*options, f"--node-ip-address={address}", "--block"])
