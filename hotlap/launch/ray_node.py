"""The process that owns Ray on a worker machine. It ends when Ray drops the node.

Only cluster/worker.py may start it, because that sets the switches which keep Ray private.
"""

import sys

from ray.scripts.scripts import start

from hotlap.launch.python_child import reporting_failure
from hotlap.launch.ray_internals import check_private, choose_agent_ports, fix_node_address

if __name__ == "__main__":
    address, *options = sys.argv[1:]
    with reporting_failure("Ray node"):
        check_private()
        choose_agent_ports()
        fix_node_address(address)
    start.main([*options, f"--node-ip-address={address}", "--block"])
