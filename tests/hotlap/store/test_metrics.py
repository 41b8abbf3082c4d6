from hotlap.store.metrics import Meter
from hotlap_core.records import Counters
from hotlap_core.transport.messages import ActorStatus, LearnerStatus, ReplayStatus


def replay_status(env_steps):
    return ReplayStatus(
        incarnation=1,
        name="replay",
        busy_share=0.1,
        counters=Counters(env_steps=env_steps),
        transitions=env_steps,
        size_bytes=0,
        weights_lag_updates=0,
        new_episodes=[],
        done=False,
    )


def actor_status(epsilon):
    return ActorStatus(
        incarnation=2,
        name="actor-0",
        steps_played=0,
        busy_share=0.9,
        epsilon=epsilon,
        emulators_lost=0,
    )


def test_a_row_too_short_to_hear_every_role_keeps_their_last_readings():
    meter = Meter()
    meter.note(replay_status(0), 0.0)
    meter.note(actor_status(0.5), 0.5)
    meter.note(actor_status(0.25), 1.0)
    meter.note(LearnerStatus(incarnation=3, name="learner", busy_share=0.5, loss=2.0), 1.0)
    meter.note(replay_status(100), 2.0)
    assert meter.read().steps_per_second == 50
    meter.note(replay_status(101), 2.125)
    row = meter.read()
    assert (row.steps_per_second, row.epsilon, row.loss) == (8, 0.375, 2.0)
    assert (row.q_value, row.bottleneck) == (None, "actors")


def test_a_new_reading_of_the_learners_becomes_a_column(monkeypatch):
    class Extended(LearnerStatus):
        entropy: float

    monkeypatch.setattr("hotlap.store.metrics.LEARNER_READINGS", ["entropy"])
    meter = Meter()
    meter.note(replay_status(0), 0.0)
    meter.note(Extended(incarnation=3, name="learner", busy_share=0.5, entropy=2.0), 1.0)
    meter.note(replay_status(100), 2.0)
    assert meter.read().model_dump()["entropy"] == 2.0
