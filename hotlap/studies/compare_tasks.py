"""A comparison's trials as Ray tasks, on a private Ray or on the cluster's machines."""

import os
import shutil
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from actors.games.user_folders import FOLDERS_VARIABLE, user_folders
from hotlap.checkpoints import Checkpoints
from hotlap.cluster import shared_game
from hotlap.crew import HEAD
from hotlap.launch.child import read_plan
from hotlap.launch.ray_environment import NODE_LABEL
from hotlap.launch.ray_host import start_head
from hotlap.launch.ray_launcher import RayHead
from hotlap.launch.roles import ending_for
from hotlap.run_folder import begin
from hotlap.studies.compare import FAILURE_FILE, CompareOrder
from hotlap.studies.host_process import serve
from hotlap.studies.trials import Trial, run_trial
from hotlap_core.drafts import write_atomically
from hotlap_core.errors import RunError

Files = dict[str, bytes]
_MOST_ATTEMPTS = 3
_POLL_SECONDS = 1.0


def _run_here(trial: Trial, folders: str) -> Files:
    os.environ[FOLDERS_VARIABLE] = folders
    run_trial(trial)
    return {}


def _run_afar(trial: Trial, game: str, states: shared_game.States) -> Files:
    """A worker shares no disk with the head, so it sends the finished folder back."""
    plan = read_plan()
    os.nice(plan.niceness)
    own = plan.settings.model_dump(include={"emulator", "bizhawk", "rom"}, exclude_none=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        settings = shared_game.unpack(trial.settings, game, states, Path(scratch), own)
        settings = settings.model_copy(update={"actors": None, "device": "auto"})
        run_trial(trial.model_copy(update={"folder": folder, "settings": settings}))
        paths = (path for path in folder.rglob("[!.]*") if path.is_file())
        return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def trial_task(how: Any, *arguments: Any) -> Files | str:
    """A failure is returned as its sentence."""
    try:
        files: Files = how(*arguments)
    except Exception as error:
        traceback.print_exc()
        return ending_for("trial", error).cause
    return files


def _submit(task: Any, trial: Trial, node: str) -> Any:
    placed = task.options(label_selector={NODE_LABEL: node})
    if node == HEAD:
        return placed.remote(_run_here, trial, user_folders())
    settings, game, states = shared_game.pack(trial.settings)
    return placed.remote(_run_afar, trial.model_copy(update={"settings": settings}), game, states)


def _store(trial: Trial, files: Files) -> None:
    """The outcome goes last, since it marks the trial as done."""
    shutil.rmtree(trial.folder, ignore_errors=True)
    outcome = files.pop(trial.outcome_file.name)
    for name, contents in files.items():
        path = (trial.folder / name).resolve()
        if not path.is_relative_to(trial.folder.resolve()):
            raise RunError(f"A worker sent a file called {name}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
    begin(trial.folder, trial.settings)  # with this machine's paths
    os.sync()
    write_atomically(trial.outcome_file, outcome.decode())


def _live_nodes() -> set[str]:
    return {node["Labels"].get(NODE_LABEL) for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call]


def _carry_out(order: CompareOrder) -> None:
    if order.cluster:
        ray.init(address=order.cluster, _node_ip_address=order.cluster.partition(":")[0])
    else:
        start_head(RayHead())
    # A process for each trial gives its memory back. Retries are placed below, on a live node.
    task = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(trial_task)
    waiting, slots = list(order.trials), Counter(order.slots)
    # Only the head can read the checkpoint of a trial that has begun, or its first weights.
    for_head = {t.folder for t in waiting if t.settings.weights or Checkpoints(t.folder).newest}
    running: dict[Any, tuple[Trial, str]] = {}
    deaths: Counter[Path] = Counter()
    while waiting or running:
        for node in (slots - Counter(node for _, node in running.values())).elements():
            trial = next((t for t in waiting if node == HEAD or t.folder not in for_head), None)
            if trial:
                waiting.remove(trial)
                running[_submit(task, trial, node)] = trial, node
        for result in ray.wait(list(running), timeout=_POLL_SECONDS)[0]:
            trial, node = running.pop(result)
            try:
                answer = ray.get(result)
            except RayError as error:
                deaths[trial.folder] += 1
                answer = f"Its process died: {type(error).__name__}"
                if deaths[trial.folder] < _MOST_ATTEMPTS:
                    waiting.append(trial)
                    continue
            if isinstance(answer, dict):
                if answer:
                    _store(trial, answer)
            elif node == HEAD:
                trial.folder.mkdir(parents=True, exist_ok=True)
                write_atomically(trial.folder / FAILURE_FILE, answer)
            else:  # the fault may be that machine's, so the head has the last word
                print(f"{trial.folder} failed on a worker. {answer}", flush=True)
                for_head.add(trial.folder)
                waiting.append(trial)
        for node in slots.keys() - _live_nodes():
            del slots[node]
        for result, (trial, node) in list(running.items()):
            if node not in slots:  # Ray would wait for that node for ever
                ray.cancel(result, force=True)
                del running[result]
                waiting.append(trial)
        if HEAD not in slots:
            raise RunError("Ray's head has ended.")


if __name__ == "__main__":
    serve(CompareOrder, _carry_out)
