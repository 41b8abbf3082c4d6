import contextlib
import math
import multiprocessing
import time

import pytest

from benchmarks.inputs import make_plan
from hotlap_core.config.settings import Settings
from hotlap_core.records import Counters
from hotlap_core.storage.scratch import scratch_folder
from hotlap_core.transport.connections import Connection
from hotlap_core.transport.messages import ReplayStatus
from replay_service.ratio import CREDIT_STEPS, LEASE_SECONDS, RatioControl
from replay_service.service import ReplayService
from tests.replay_service.synthetic import SyntheticActor, SyntheticLearner
from tests.support import TINY


class Rig:
    """The real service on real sockets, among synthetic peers."""

    def __init__(self, stack, actors, **settings):
        folder = stack.enter_context(scratch_folder(len("/batches")))
        self.plan = plan = make_plan(folder, TINY, "ipc", **settings)
        self.supervisor = Connection(plan.endpoints.control, ReplayStatus, listen=True)
        self.service = ReplayService(plan)
        self.learner = SyntheticLearner(plan)
        self.actors = [SyntheticActor(plan, index + 1) for index in range(actors)]
        connections = [each.connection for each in (self.learner, *self.actors)]
        for each in (self.supervisor, self.service, *connections):
            stack.callback(each.close)

    def run(self, until=None, actors_every=1, learner_every=1):
        """Checks both sides of the ratio at every turn."""
        settings, ratio, counters = self.plan.settings, self.service.ratio, self.service.counters
        per_update = settings.batch_size / settings.replay_ratio
        deadline, beat_at, turn = time.monotonic() + 90, 0, 0
        while not (until() if until else ratio.done):
            assert time.monotonic() < deadline, "stalled"
            turn += 1
            if time.monotonic() > beat_at:
                beat_at = time.monotonic() + 0.5
                for actor in self.actors:
                    actor.send_heartbeat()
            if turn % actors_every == 0:
                for actor in self.actors:
                    actor.tick()
            if turn % learner_every == 0:
                self.learner.tick()
            self.service.tick(0.001)
            list(self.supervisor.receive())
            earning_steps = max(0, counters.env_steps - settings.warmup_steps)
            lead_steps = earning_steps - self.learner.updates * per_update
            assert 0 <= lead_steps <= CREDIT_STEPS * (len(self.actors) + 2) + per_update

    def assert_ratio_held(self):
        settings = self.plan.settings
        assert self.service.counters.env_steps == settings.steps
        drawn = self.learner.updates * settings.batch_size
        achieved = drawn / (settings.steps - settings.warmup_steps)
        assert achieved == pytest.approx(settings.replay_ratio, rel=0.02)
        assert self.learner.updates == self.service.ratio.updates_due


@pytest.fixture
def rig():
    with contextlib.ExitStack() as stack:
        yield lambda actors, **settings: Rig(stack, actors, **settings)


@pytest.mark.parametrize("slower", ["actors", "learner"])
@pytest.mark.parametrize(("ratio", "steps"), [(0.25, 10_001), (8, 7_001), (128, 2_001)])
@pytest.mark.parametrize("actors", [1, 64])
def test_the_ratio_holds_with_a_warm_up_of_one_batch(rig, actors, ratio, steps, slower):
    rig = rig(actors, replay_ratio=ratio, steps=steps, warmup_steps=32)
    # Over TCP, the first to connect could otherwise play the whole run.
    rig.run(until=lambda: len(rig.service.ratio.holders) == actors, actors_every=math.inf)
    rig.run(**{f"{slower}_every": 3})
    rig.assert_ratio_held()
    assert sum(actor.maker.steps_played for actor in rig.actors) == steps
    if steps > 5000:
        assert all(actor.maker.steps_played > CREDIT_STEPS for actor in rig.actors)


def hold_credit(plan, holding):
    actor = SyntheticActor(plan, 99)
    actor.send_heartbeat()
    while not actor.credit:
        time.sleep(0.01)
    holding.set()
    time.sleep(60)


def test_the_credit_of_a_killed_actor_goes_to_the_others(rig):
    rig = rig(1, steps=3000, warmup_steps=32)
    survivors, rig.actors = rig.actors, []
    context = multiprocessing.get_context("spawn")
    holding = context.Event()
    victim = context.Process(target=hold_credit, args=(rig.plan, holding))
    victim.start()
    rig.run(until=holding.is_set)
    victim.kill()
    victim.join()
    assert rig.service.ratio.holders[99].credit == CREDIT_STEPS
    rig.actors = survivors
    rig.run()
    rig.assert_ratio_held()


def test_credit_spent_on_a_lost_chunk_is_granted_again(rig):
    rig = rig(1, steps=500, warmup_steps=32)
    rig.run(until=lambda: rig.service.counters.env_steps > 100 and rig.actors[0].credit >= 32)
    rig.actors[0].maker.make(32)  # and never sends it
    rig.run()
    rig.assert_ratio_held()
    assert rig.service.counters.lost_chunks == 1


def test_heartbeats_keep_credit_and_silence_loses_it():
    ratio = RatioControl(Settings(steps=10_000), Counters(warmup_steps=1000))
    for incarnation in (1, 2):
        ratio.note_actor(incarnation, b"", 0, now=0)
    assert ratio.grant() == {1, 2}
    ratio.note_actor(1, b"", 0, now=100)
    ratio.expire(now=100 + LEASE_SECONDS)
    assert {key: holder.credit for key, holder in ratio.holders.items()} == {1: CREDIT_STEPS}


def test_a_new_warm_up_forgives_a_backlog_that_would_leave_no_room_for_credit():
    counters = Counters(env_steps=9000, updates=1000, warmup_steps=1000)
    ratio = RatioControl(Settings(), counters)
    ratio.note_actor(1, b"", 0, now=0)
    assert (ratio.updates_due, ratio.grant()) == (2000, set())
    ratio.warm_up_again(100)
    assert ratio.grant() == {1}
    counters.env_steps += 100
    assert ratio.updates_due == 1000
    counters.env_steps += 4
    assert ratio.updates_due == 1001
