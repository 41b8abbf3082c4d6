import contextlib
import sys
import threading

import pytest

from actors.games.racing.from_settings import game_for
from actors.games.racing.game_loader import load_game
from benchmarks.inputs import RACER
from hotlap.cluster import join_client, join_server, shared_game
from hotlap.cluster.addresses import free_port
from hotlap.cluster.join_server import JoinServer
from hotlap.cluster.protocol import (
    HeadStatus,
    JoinAccepted,
    Refusal,
    WorkerHeartbeat,
    versions,
)
from hotlap.cluster.status import ClusterStatus, advise
from hotlap.launch.launcher import ExitReason
from hotlap.launch.plain_workers import LOST_SECONDS, PlainActors
from hotlap.run.placement import RolePlacement
from hotlap_core.config.settings import Settings
from hotlap_core.errors import UserError
from hotlap_core.transport.connections import Connection, wait_for_any
from hotlap_core.transport.curve_keys import new_secret
from hotlap_core.transport.endpoints import Endpoint, TcpAddress
from tests.hotlap.run.test_placement import RecordingLauncher
from tests.support import ROM

STATUS = ClusterStatus(phase="training")


class Head:
    def __init__(self, settings, system=sys.platform):
        shared, files = shared_game.pack(settings)
        self.tcp = TcpAddress(host="127.0.0.1", port=free_port("127.0.0.1"), secret=new_secret())
        ray = {"ray_address": "127.0.0.1", "ray_port": 1, "ray_token": "token"}
        fields = {"settings": shared, "architecture": RACER, "game_files": files, "system": system}
        self.join_server = JoinServer(
            self.tcp, JoinAccepted(incarnation=7, tcp_addresses={}, **fields, **ray)
        )
        self.close = self.join_server.close
        self.launcher = RecordingLauncher()
        self.launcher.live_nodes |= {"n", "new"}
        self.placement = RolePlacement(self.launcher)

    def tick(self):
        wait_for_any(0.02, self.join_server.connection)
        self.join_server.tick(self.placement, STATUS)

    def greeted(self, tcp=None, wants_ray=True):
        done = threading.Event()

        def serve():
            while not done.is_set():
                self.tick()

        thread = threading.Thread(target=serve)
        thread.start()
        try:
            return join_client.greet(tcp or self.tcp, wants_ray)
        finally:
            done.set()
            thread.join()

    def answer_to(self, **fields):
        usual = {
            "incarnation": 7,
            "machine_id": "a",
            "host_name": "attic",
            "node": "n",
            "actors": 1,
            "metrics_port": 1,
        }
        with contextlib.closing(
            Connection(Endpoint(tcp=self.tcp), HeadStatus, Refusal)
        ) as connection:
            connection.send(WorkerHeartbeat(address="127.0.0.1", **usual | fields))
            while not (received_messages := list(connection.receive())):
                self.tick()
            return received_messages[0].message


@pytest.fixture
def head():
    with contextlib.closing(Head(Settings())) as head:
        yield head


@pytest.mark.parametrize("what", ["Python", "Ray", "Hotlap"])
def test_another_version_is_refused_by_name(head, monkeypatch, what):
    assert versions()["Python"].count(".") == 1  # the patch may differ
    monkeypatch.setattr(join_client, "versions", lambda: versions() | {what: "0.1"})
    with pytest.raises(UserError, match=f"The head has {what} .* and this machine has 0.1"):
        head.greeted()


def test_another_clusters_code_is_not_accepted(head, monkeypatch):
    monkeypatch.setattr(join_client, "_ANSWER_SECONDS", 1)
    with pytest.raises(UserError, match="does not accept this code"):
        head.greeted(head.tcp.model_copy(update={"secret": new_secret()}))


def test_a_worker_gets_the_game_and_its_states_but_neither_the_rom_nor_a_path(tmp_path):
    state, own_rom, heads_rom = (tmp_path / name for name in ("grid.State", "a.sfc", "b.sfc"))
    state.write_bytes(b"a saved race")
    for path in (own_rom, heads_rom):
        path.write_bytes(ROM.read_bytes()[::-1])
    settings = Settings(game="fzero", rom=heads_rom, any_rom=True, start=[state], discount=0.5)
    with contextlib.closing(Head(settings)) as head:
        accepted = head.greeted().accepted
    *states, text = (each.tobytes() for each in accepted.game_files.values())
    assert str(tmp_path) not in text.decode() + accepted.settings.model_dump_json()
    assert states == [b"a saved race"]
    folder = tmp_path / "worker"
    folder.mkdir()
    parts = accepted.settings, accepted.game_files, folder
    unpacked = shared_game.unpack(*parts, {"rom": own_rom})
    assert (unpacked.discount, unpacked.rom) == (0.5, own_rom)
    game, original = game_for(unpacked), load_game("fzero")
    assert game.training_tracks == ["grid"]
    assert game.tracks["grid"].state.read_bytes() == b"a saved race"
    assert (game.menu, game.variables, game.rules) == (
        original.menu,
        original.variables,
        original.rules,
    )
    for flags, message in (({}, "needs its ROM"), ({"rom": ROM}, "a copy of the same ROM")):
        with pytest.raises(UserError, match=message):
            shared_game.unpack(*parts, flags)


def test_machines_of_one_name_are_told_apart_and_one_that_ray_has_lost_is_given_up(head):
    names = [head.answer_to(machine_id=each).name for each in "aba"]
    assert names == ["attic", "attic-2", "attic"]
    assert head.answer_to(machine_id="c", host_name="head").name == "head-2"
    head.answer_to(machine_id="b", node="node2")
    head.launcher.live_nodes.remove("n")
    head.placement.check()
    assert head.launcher.running == {"actor-0@attic-2": "node2"}
    head.answer_to(machine_id="a", node="new")
    head.answer_to(machine_id="b", leaving=True)
    assert head.launcher.running == {"actor-0@attic": "new"}


def test_a_worker_uses_ray_only_if_it_wants_to_and_the_head_can_connect_back(head, monkeypatch):
    assert head.greeted().uses_ray
    assert not head.greeted(wants_ray=False).uses_ray
    assert len(head.join_server._probes) == 1
    monkeypatch.setattr(join_client, "_own_address_towards", lambda *_: "127.0.0.1")
    monkeypatch.setattr(join_client, "_CONNECT_SECONDS", 0.2)
    monkeypatch.setattr(join_server, "TcpAddress", lambda **_: TcpAddress.private())
    welcome = head.greeted()
    assert (welcome.uses_ray, welcome.unreachable) == (False, True)


def test_a_worker_does_without_ray_for_a_head_of_another_system():
    with contextlib.closing(Head(Settings(), "other")) as head:
        welcome = head.greeted()
    assert (welcome.uses_ray, welcome.unreachable) == (False, False)


def test_a_plain_workers_actors_are_replaced_lost_and_set_aside_by_the_one_policy(head):
    launcher, placement = RecordingLauncher(), head.placement
    actors = PlainActors(launcher)

    def beat(count=2):
        placement.check()
        answer = head.answer_to(node="plain", metrics_port=None, actors=count, exits=actors.exits())
        actors.follow(answer.launches)
        return {name: key for key, name in answer.launches.items()}

    first = beat()
    assert (set(launcher.running), head.launcher.running) == (
        {"actor-0@attic", "actor-1@attic"},
        {},
    )
    launcher.exits = lambda: {"actor-1@attic": ExitReason(cause="It died.")}
    beat()
    second = beat()
    launcher.exits = dict
    assert [first[name] == key for name, key in sorted(second.items())] == [True, False]
    assert beat() == second
    assert placement.machines["attic"].restarts == {"actor": 1}
    assert list(beat(1)) == list(launcher.running) == ["actor-0@attic"]

    placement.seconds += LOST_SECONDS + 1
    placement.check()
    assert (placement.machines["attic"].lost, placement.roles) == (True, {})
    assert beat(1)["actor-0@attic"] != first["actor-0@attic"]

    launcher.exits = lambda: {"actor-0@attic": ExitReason(cause="No ROM.", fatal=True)}
    beat(1)
    assert (beat(1), launcher.running, placement.machines["attic"].problem) == ({}, {}, "No ROM.")


def test_a_worker_of_the_head_before_is_told_to_join_again(head):
    assert head.answer_to(incarnation=6).reason == "The head has restarted."
    assert not head.launcher.running


def test_the_advice_names_the_setting_when_actors_wait():
    assert "would help" in advise("actors", 0.99, 8)
    assert "cannot help at --replay-ratio 8: they wait 70%" in advise("learner", 0.3, 8)
