"""The supervisor's process. It takes its order from the state folder, and leaves its outcome."""

import sys
import traceback

from hotlap.cluster.state import HeadOrder, Outcome, State, WorkerOrder
from hotlap_core.errors import RunError, UserError


def supervise(state: State) -> Outcome:
    outcome = Outcome(exit_status=0, message="")
    try:
        if head_order := state.read(HeadOrder):
            from hotlap.cluster.head import run_head

            run_head(state, head_order)
        elif worker_order := state.read(WorkerOrder):
            from hotlap.cluster.worker import run_worker

            run_worker(state, worker_order)
    except KeyboardInterrupt:
        pass
    except (UserError, RunError, OSError) as error:
        outcome = Outcome(exit_status=2 if isinstance(error, UserError) else 1, message=str(error))
    except Exception as error:
        traceback.print_exc()
        outcome = Outcome(exit_status=1, message=f"The supervisor failed: {error!r}")
    state.write(outcome)
    return outcome


if __name__ == "__main__":
    sys.exit(supervise(State()).exit_status)
