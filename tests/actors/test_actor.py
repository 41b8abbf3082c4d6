import contextlib

from actors.actor import Actor
from benchmarks.inputs import RACER, make_plan
from hotlap_core.transport.broadcast import Broadcast
from hotlap_core.transport.connections import Connection
from hotlap_core.transport.messages import Chunk, Grant, Heartbeat, Weights
from learner.torch_network import QNetwork


def test_an_actor_spends_its_credit_however_much_evaluation_the_others_have_earned(tmp_path):
    plan = make_plan(tmp_path)
    replay = Connection(plan.endpoints.chunks, Heartbeat, Chunk, listen=True)
    broadcast = Broadcast(plan.endpoints.weights)
    broadcast.publish(Weights(incarnation=0, version=0, arrays=QNetwork(RACER).arrays()))
    with (
        contextlib.closing(replay),
        contextlib.closing(broadcast.connection),
        contextlib.closing(Actor(plan, "actor-0")) as actor,
    ):
        actor.tick()
        broadcast.answer_requests()
        actor.tick()
        address = next(replay.receive()).sender
        for env_steps, until_step in ((0, 1), (10**9, 400)):
            counts = {"env_steps": env_steps, "until_step": until_step}
            replay.send(Grant(incarnation=0, episodes=0, rank=0, actors=64, **counts), address)
            actor.tick()
        for _ in range(200):
            actor.tick()
        assert max(received.message.steps_played for received in replay.receive()) == 400
        assert actor._evaluator.steps_played > 0
