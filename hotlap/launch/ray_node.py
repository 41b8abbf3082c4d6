"""The process that owns Ray on a worker machine. It ends when Ray drops the node.

Only cluster/worker.py may start it, because that sets the switches which keep Ray private.
"""

import os
import signal
import sys

from ray.scripts.scripts import start

from hotlap.launch.child import when_parent_is_gone

if __name__ == "__main__":
    # An orderly exit would wait for a head that may be out of reach, and there is nothing to save.
    when_parent_is_gone(lambda: os.killpg(0, signal.SIGKILL))
    start.main([*sys.argv[1:], "--block"])
