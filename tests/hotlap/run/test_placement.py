import pytest

from hotlap.cluster.overview import Overview
from hotlap.launch.launcher import HEAD, ExitReason
from hotlap.run import placement as placement_module
from hotlap.run.placement import RolePlacement
from hotlap.store.metrics import Meter
from hotlap_core.errors import RunError
from hotlap_core.processes.crash_loop import MOST_FAULTS, PROGRESS_STEPS
from hotlap_core.transport.messages import ActorStatus
from tests.hotlap.store.test_metrics import replay_status


class RecordingLauncher:
    """A launcher that only keeps count."""

    def __init__(self):
        self.running, self.ended = {}, {}
        self.live_nodes = {HEAD, "node1", "node2"}

    def start(self, name, node):
        assert name not in self.running
        self.running[name] = node

    def stop(self, name):
        self.running.pop(name, None)

    def exits(self):
        ended, self.ended = self.ended, {}
        return ended


@pytest.fixture
def launcher():
    return RecordingLauncher()


@pytest.fixture
def placement(launcher):
    placement = RolePlacement(launcher)
    placement.start_learner_and_replay()
    placement.set_actors(HEAD, HEAD, 1)
    placement.set_actors("attic", "node1", 2)
    return placement


def die(placement, launcher, name, cause="it died", fatal=False):
    launcher.ended[name] = ExitReason(cause=cause, fatal=fatal)
    return placement.check()


def heartbeat(name, steps_played=0):
    return ActorStatus(
        incarnation=1,
        name=name,
        busy_share=1,
        epsilon=1,
        steps_played=steps_played,
        emulators_lost=0,
    )


def test_a_large_replay_is_given_time_to_load(launcher):
    placement = RolePlacement(launcher)
    placement.start_learner_and_replay(replay_bytes=50 * 10**9)
    for seconds, cause in ((3000, None), (6000, "The replay gave no sign of life for 300 s.")):
        placement.seconds = placement.roles["learner"].heard_at = seconds
        assert placement.check() == cause


def test_the_status_shows_no_old_speed_and_names_a_stall(placement):
    overview, meter = Overview("run", "127.0.0.1", 8), Meter()
    for seconds, steps in ((0, 0), (2, 200)):
        meter.note(replay_status(steps), seconds)
    overview.note(meter.read(), 2)
    shown = []
    for placement.seconds in (3, 20, 400):
        status = overview.status(placement, [])
        shown.append((status.phase, status.steps_per_second))
    assert shown == [("training", 100), ("training", 0), ("stalled", 0)]


def test_scaling_a_new_node_and_leaving_change_only_that_machine(placement, launcher):
    on_head = {"replay": HEAD, "learner": HEAD, "actor-0": HEAD}
    placement.set_actors("attic", "node1", 1)
    assert launcher.running == on_head | {"actor-0@attic": "node1"}
    placement.set_actors("attic", "node2", 2)
    assert launcher.running == on_head | {"actor-0@attic": "node2", "actor-1@attic": "node2"}
    placement.remove_machine("attic")
    assert launcher.running == on_head
    assert not placement.note_status(heartbeat("actor-0@attic"))


def test_the_learner_takes_the_replay_service_with_it_until_that_keeps_happening(
    placement, launcher
):
    for number in range(1, MOST_FAULTS):
        assert die(placement, launcher, "learner", f"error {number}") == f"error {number}"
        assert launcher.running.keys() == {"actor-0", "actor-0@attic", "actor-1@attic"}
        placement.start_learner_and_replay()
    with pytest.raises(RunError, match=r"keeps failing\. The first time: error 1$"):
        die(placement, launcher, "replay")


def test_an_actor_that_plays_between_its_deaths_is_no_crash_loop(placement, launcher):
    for _ in range(3 * MOST_FAULTS):
        placement.note_status(heartbeat("actor-0", PROGRESS_STEPS))
        assert die(placement, launcher, "actor-0") is None
    for _ in range(MOST_FAULTS - 2):
        die(placement, launcher, "actor-0")
    with pytest.raises(RunError, match="actor-0 keeps failing"):
        die(placement, launcher, "actor-0")


def test_a_crash_loop_on_a_worker_sets_it_aside_until_it_joins_again(placement, launcher):
    for number in range(MOST_FAULTS):
        die(placement, launcher, "actor-1@attic", f"error {number}")
    placement.set_actors("attic", "node1", 2)
    assert launcher.running.keys() == {"replay", "learner", "actor-0"}
    assert placement.machines["attic"].problem.endswith("error 0")
    placement.set_actors("attic", "node2", 2)
    assert (len(launcher.running), placement.machines["attic"].problem) == (5, None)


def test_a_silent_role_is_replaced_but_not_for_the_supervisors_own_pause(placement, monkeypatch):
    now = placement_module.time.monotonic()
    monkeypatch.setattr(placement_module.time, "monotonic", lambda: now)
    now += 10 * placement_module.SILENCE_SECONDS
    assert placement.check() is None
    causes = []
    while not any(causes):
        now += 1
        placement.note_status(heartbeat("actor-0"))
        causes.append(placement.check())
    assert (len(causes), causes[-1]) == (300, "The replay gave no sign of life for 300 s.")
    assert (placement.machines["attic"].restarts["actor"], placement.roles["actor-0"].restarts) == (
        2,
        0,
    )


def test_a_machine_has_actors_only_while_ray_says_that_it_is_alive(placement, launcher, capsys):
    launcher.live_nodes -= {"node1", "node2"}
    die(placement, launcher, "actor-0@attic")
    assert capsys.readouterr().out == "attic is lost. The run goes on without it.\n"
    assert (placement.machines["attic"].lost, placement.machines["attic"].restarts) == (True, {})
    placement.set_actors("attic", "node2", 1)
    assert launcher.running.keys() == {"replay", "learner", "actor-0"}
    launcher.live_nodes.add("node2")
    placement.set_actors("attic", "node2", 1)
    assert (launcher.running["actor-0@attic"], placement.machines["attic"].lost) == ("node2", False)
