import contextlib
import threading

import pytest

from actors.games.game_loader import load_game
from actors.games.opening import game_for
from hotlap.cluster import joining, shared_game
from hotlap.cluster.addresses import free_port
from hotlap.cluster.gate import Gate
from hotlap.cluster.protocol import ABSENCE_SECONDS, Presence, Refusal, Report, Welcome, versions
from hotlap.cluster.status import ClusterStatus, advise
from hotlap.crew import Crew
from hotlap_core.errors import UserError
from hotlap_core.keys import new_secret
from hotlap_core.links import Door, Endpoint, Link, wait_for_any
from hotlap_core.settings import Settings
from tests.hotlap.test_crew import Ledger
from tests.support import RACER, ROM

STATUS = ClusterStatus(phase="training")


class Head:
    def __init__(self, settings):
        shared, game, states = shared_game.pack(settings)
        self.door = Door(host="127.0.0.1", port=free_port("127.0.0.1"), secret=new_secret())
        ray = {"ray_address": "127.0.0.1", "ray_port": 1, "ray_token": "token"}
        fields = {"settings": shared, "architecture": RACER, "game": game, "states": states}
        self.gate = Gate(self.door, Welcome(incarnation=7, doors={}, **fields, **ray))
        self.close = self.gate.close
        self.ledger = Ledger()
        self.crew = Crew(self.ledger)

    def attend(self):
        wait_for_any(0.02, self.gate.link)
        self.gate.attend(self.crew, STATUS)

    def greeted(self, door=None):
        done = threading.Event()

        def serve():
            while not done.is_set():
                self.attend()

        thread = threading.Thread(target=serve)
        thread.start()
        try:
            return joining.greet(door or self.door)[0]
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
        }
        with contextlib.closing(Link(Endpoint(door=self.door), Report, Refusal)) as link:
            link.send(Presence(address="127.0.0.1", metrics_port=1, **usual | fields))
            while not (letters := list(link.receive())):
                self.attend()
            return letters[0].message


@pytest.fixture
def head():
    with contextlib.closing(Head(Settings())) as head:
        yield head


@pytest.mark.parametrize("what", ["Python", "Ray", "Hotlap"])
def test_another_version_is_refused_by_name(head, monkeypatch, what):
    assert versions()["Python"].count(".") == 1  # the patch may differ
    monkeypatch.setattr(joining, "versions", lambda: versions() | {what: "0.1"})
    with pytest.raises(UserError, match=f"The head has {what} .* and this machine has 0.1"):
        head.greeted()


def test_another_clusters_code_is_not_accepted(head, monkeypatch):
    monkeypatch.setattr(joining, "_ANSWER_SECONDS", 1)
    with pytest.raises(UserError, match="does not accept this code"):
        head.greeted(head.door.model_copy(update={"secret": new_secret()}))


def test_a_worker_gets_the_game_and_its_states_but_neither_the_rom_nor_a_path(tmp_path):
    state, own_rom, heads_rom = (tmp_path / name for name in ("grid.State", "a.sfc", "b.sfc"))
    state.write_bytes(b"a saved race")
    for path in (own_rom, heads_rom):
        path.write_bytes(ROM.read_bytes()[::-1])
    settings = Settings(game="fzero", rom=heads_rom, any_rom=True, start=[state], discount=0.5)
    with contextlib.closing(Head(settings)) as head:
        welcome = head.greeted()
    assert str(tmp_path) not in welcome.game + welcome.settings.model_dump_json()
    assert [each.tobytes() for each in welcome.states.values()] == [b"a saved race"]
    folder = tmp_path / "worker"
    folder.mkdir()
    parts = welcome.settings, welcome.game, welcome.states, folder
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


def test_machines_of_one_name_are_told_apart_and_a_silent_one_is_given_up(head):
    names = [head.answer_to(machine_id=each).name for each in "aba"]
    assert names == ["attic", "attic-2", "attic"]
    assert head.answer_to(machine_id="c", host_name="head").name == "head-2"
    head.crew.seconds += ABSENCE_SECONDS + 1
    head.answer_to(machine_id="b")
    assert head.ledger.running == {"actor-0@attic-2": "n"}
    head.answer_to(machine_id="a", node="new")
    head.answer_to(machine_id="b", leaving=True)
    assert head.ledger.running == {"actor-0@attic": "new"}


def test_a_worker_of_the_head_before_is_told_to_join_again(head):
    assert head.answer_to(incarnation=6).reason == "The head has restarted."
    assert not head.ledger.running


def test_the_advice_names_the_setting_when_actors_wait():
    assert "would help" in advise("actors", 0.99, 8)
    assert "cannot help at --replay-ratio 8: they wait 70%" in advise("learner", 0.3, 8)
