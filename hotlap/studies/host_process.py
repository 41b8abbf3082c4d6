"""The child's side of a study. Only hosting.py may start it, since that keeps Ray private."""

import os
import shutil
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import ray

from hotlap.launch.child import leave_ending, when_parent_is_gone
from hotlap.launch.roles import ending_for
from hotlap.studies.hosting import ORDER_FILE
from hotlap_core.records import Record

Order = TypeVar("Order", bound=Record)


def serve(kind: type[Order], carry_out: Callable[[Order], None]) -> None:
    scratch = Path.cwd()

    def vanish() -> None:
        """Trials have their checkpoints, so there is nothing to wait for."""
        shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)

    when_parent_is_gone(vanish)
    try:
        carry_out(kind.model_validate_json((scratch / ORDER_FILE).read_bytes()))
    except Exception as error:
        leave_ending(ending_for("study", error))
        sys.exit(1)
    finally:
        ray.shutdown()
