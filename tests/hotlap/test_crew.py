import pytest

from hotlap import crew as crew_module
from hotlap.cluster.overview import Overview
from hotlap.crew import HEAD, Crew
from hotlap.launch.roles import Ending
from hotlap.metrics import Meter
from hotlap_core.crash_loop import MOST_FAULTS, PROGRESS_STEPS
from hotlap_core.errors import RunError
from hotlap_core.messages import ActorStatus
from tests.hotlap.test_metrics import replay_status


class Ledger:
    """A launcher that only keeps count."""

    def __init__(self):
        self.running, self.ended = {}, {}

    def start(self, name, node):
        assert name not in self.running
        self.running[name] = node

    def stop(self, name):
        self.running.pop(name, None)

    def endings(self):
        ended, self.ended = self.ended, {}
        return ended


@pytest.fixture
def ledger():
    return Ledger()


@pytest.fixture
def crew(ledger):
    crew = Crew(ledger)
    crew.start_core()
    crew.staff(HEAD, HEAD, 1)
    crew.staff("attic", "node1", 2)
    return crew


def die(crew, ledger, name, cause="it died", hopeless=False):
    ledger.ended[name] = Ending(cause=cause, hopeless=hopeless)
    return crew.check()


def heartbeat(name, steps_played=0):
    return ActorStatus(
        incarnation=1,
        name=name,
        busy_share=1,
        epsilon=1,
        steps_played=steps_played,
        emulators_lost=0,
    )


def test_a_large_replay_is_given_time_to_load(ledger):
    crew = Crew(ledger)
    crew.start_core(replay_bytes=50 * 10**9)
    for seconds, cause in ((3000, None), (6000, "The replay gave no sign of life for 300 s.")):
        crew.seconds = crew.members["learner"].heard_at = seconds
        assert crew.check() == cause


def test_the_status_shows_no_old_speed_and_names_a_stall(crew):
    overview, meter = Overview("run", "127.0.0.1", 8), Meter()
    for seconds, steps in ((0, 0), (2, 200)):
        meter.note(replay_status(steps), seconds)
    overview.note(meter.read(), 2)
    shown = []
    for crew.seconds in (3, 20, 400):
        status = overview.status(crew, [])
        shown.append((status.phase, status.steps_per_second))
    assert shown == [("training", 100), ("training", 0), ("stalled", 0)]


def test_scaling_a_new_node_and_leaving_change_only_that_machine(crew, ledger):
    on_head = {"replay": HEAD, "learner": HEAD, "actor-0": HEAD}
    crew.staff("attic", "node1", 1)
    assert ledger.running == on_head | {"actor-0@attic": "node1"}
    crew.staff("attic", "node2", 2)
    assert ledger.running == on_head | {"actor-0@attic": "node2", "actor-1@attic": "node2"}
    crew.dismiss("attic")
    assert ledger.running == on_head
    assert not crew.hear(heartbeat("actor-0@attic"))


def test_the_learner_takes_the_replay_service_with_it_until_that_keeps_happening(crew, ledger):
    for number in range(1, MOST_FAULTS):
        assert die(crew, ledger, "learner", f"error {number}") == f"error {number}"
        assert ledger.running.keys() == {"actor-0", "actor-0@attic", "actor-1@attic"}
        crew.start_core()
    with pytest.raises(RunError, match=r"keeps failing\. The first time: error 1$"):
        die(crew, ledger, "replay")


def test_an_actor_that_plays_between_its_deaths_is_no_crash_loop(crew, ledger):
    for _ in range(3 * MOST_FAULTS):
        crew.hear(heartbeat("actor-0", PROGRESS_STEPS))
        assert die(crew, ledger, "actor-0") is None
    for _ in range(MOST_FAULTS - 2):
        die(crew, ledger, "actor-0")
    with pytest.raises(RunError, match="actor-0 keeps failing"):
        die(crew, ledger, "actor-0")


def test_a_crash_loop_on_a_worker_sets_it_aside_until_it_joins_again(crew, ledger):
    for number in range(MOST_FAULTS):
        die(crew, ledger, "actor-1@attic", f"error {number}")
    crew.staff("attic", "node1", 2)
    assert ledger.running.keys() == {"replay", "learner", "actor-0"}
    assert crew.machines["attic"].problem.endswith("error 0")
    crew.staff("attic", "node2", 2)
    assert (len(ledger.running), crew.machines["attic"].problem) == (5, None)


def test_a_silent_role_is_replaced_but_not_for_the_supervisors_own_pause(crew, monkeypatch):
    now = crew_module.time.monotonic()
    monkeypatch.setattr(crew_module.time, "monotonic", lambda: now)
    now += 10 * crew_module.SILENCE_SECONDS
    assert crew.check() is None
    causes = []
    while not any(causes):
        now += 1
        crew.hear(heartbeat("actor-0"))
        causes.append(crew.check())
    assert (len(causes), causes[-1]) == (300, "The replay gave no sign of life for 300 s.")
    assert (crew.machines["attic"].restarts["actor"], crew.members["actor-0"].restarts) == (2, 0)
