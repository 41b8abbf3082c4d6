import threading

import numpy as np
import pytest
from safetensors.numpy import load_file

from benchmarks.inputs import RACER
from hotlap_core.config.settings import Settings
from hotlap_core.records import Counters, RoleState
from hotlap_core.transport.messages import FIRST, TERMINATED, TRUNCATED
from replay_service.intake import Intake, well_formed
from replay_service.replay import Replay, row_bytes
from replay_service.segments import SegmentStore
from replay_service.sum_tree import SumTree
from tests.replay_service.synthetic import ChunkMaker, frame_names
from tests.support import TINY


class NaiveReplay:
    """Keeps every actor's whole history, and a list of the frames that are still held."""

    def __init__(self, settings):
        self.settings, self.history, self.held = settings, {}, []

    def add(self, chunk, lost):
        names = frame_names(chunk.frames).tolist()
        for name, *row in zip(names, chunk.actions, chunk.rewards, chunk.marks, strict=True):
            self.history[name] = dict(zip(("action", "reward", "mark"), row, strict=True))
        if not lost:
            self.held = (self.held + names)[-self.settings.replay_capacity :]

    def stack(self, name):
        names = [name]
        while len(names) < 4:
            names.insert(0, names[0] - (self.history[names[0]]["mark"] != FIRST))
        return names

    def transitions(self):
        """By the name of the state's newest frame."""
        found, held, discount = {}, set(self.held), self.settings.discount
        for name in self.held:
            end, total = name, 0.0
            while end - name < self.settings.n_step and self.history[end]["mark"] < TERMINATED:
                end += 1
                if end not in held:
                    break
                total += discount ** (end - name - 1) * self.history[end]["reward"]
            if end > name and end in held and held.issuperset(self.stack(name)):
                found[name] = {
                    "frames": [self.stack(name), self.stack(end)],
                    "last_actions": [self.history[each]["action"] for each in (name, end)],
                    "actions": self.history[name + 1]["action"],
                    "returns": pytest.approx(total, abs=1e-5),
                    "discounts": pytest.approx(
                        0 if self.history[end]["mark"] == TERMINATED else discount ** (end - name)
                    ),
                }
        return found


def draw_everything(replay, random):
    """Draws so often that each drawable transition is all but sure to come up."""
    found = {}
    if replay.can_draw:
        drawn = replay.draw(replay.capacity * 20 // 32, random)
        frames = frame_names(drawn["frames"])
        for batch, i in np.ndindex(drawn["rows"].shape):
            if (name := frames[batch, 0, i, -1]) not in found:
                found[name] = {
                    "frames": frames[batch, :, i].tolist(),
                    "last_actions": drawn["last_actions"][batch, :, i].tolist(),
                    **{key: drawn[key][batch, i] for key in ("actions", "returns", "discounts")},
                }
    return found


def filled(random, chunks=30, **settings):
    settings = Settings(**{"replay_capacity": 200, "discount": 0.9} | settings)
    replay, maker = Replay(settings, TINY), ChunkMaker(1, random)
    intake = Intake(replay, Counters())

    def add(count):
        for _ in range(count):
            assert intake.take(maker.make(10), np.inf)

    add(chunks)
    return settings, replay, add


@pytest.mark.parametrize("seed", range(12))
def test_the_replay_equals_its_naive_twin_through_interleaving_gaps_and_wrap_around(seed):
    random = np.random.default_rng(seed)
    settings = Settings(
        replay_capacity=random.integers(128, 200), n_step=(1, 3, 5, 9)[seed % 4], discount=0.9
    )
    replay, twin, counters = Replay(settings, TINY), NaiveReplay(settings), Counters()
    intake = Intake(replay, counters)
    makers = [ChunkMaker(index, random, random.choice([0.02, 0.3])) for index in range(1, 5)]
    for turn in range(120):
        index = random.integers(len(makers))
        if random.random() < 0.03:  # the actor restarts
            makers[index] = ChunkMaker(10 + turn, random)
        chunk = makers[index].make(random.choice([1, 2, 3, 8, 32]))
        lost = random.random() < 0.1
        twin.add(chunk, lost)
        if not lost:
            assert intake.take(chunk, np.inf)
            assert not intake.take(chunk, np.inf)
        if turn % 6 == 0:
            assert draw_everything(replay, random) == twin.transitions()
            assert replay.transitions == sum(twin.history[n]["mark"] != FIRST for n in twin.held)
    assert replay.rows_written > 3 * replay.capacity
    assert counters.lost_chunks > 0


@pytest.mark.parametrize(("ending", "discount"), [(TERMINATED, 0), (TRUNCATED, 0.25)])
def test_truncation_bootstraps_and_termination_does_not(ending, discount):
    replay = Replay(Settings(replay_capacity=128, n_step=5, discount=0.5), TINY)
    columns = {"frames": np.zeros((3, 2, 2)), "actions": np.array([-1, 1, 2])}
    replay.append(columns | {"rewards": [0, 1, 4], "marks": np.array([FIRST, 0, ending])}, -1)
    drawn = replay.draw(1, np.random.default_rng(0))
    first = drawn["rows"] == 0
    assert set(drawn["returns"][first]) == {3}
    assert set(drawn["discounts"][first]) == {discount}


def test_draws_follow_the_priorities_and_importance_weights_undo_them():
    random = np.random.default_rng(0)
    _, replay, _ = filled(random, chunks=2, priority_exponent=0.5, importance_exponent=1.0)
    rows = np.flatnonzero(replay.weights())
    errors = np.arange(1, len(rows) + 1, dtype=np.float32) ** 2
    replay.prioritize(rows, -errors)
    drawn = replay.draw(2000, random)
    shares = np.bincount(drawn["rows"].ravel())[rows] / drawn["rows"].size
    assert shares == pytest.approx(errors**0.5 / (errors**0.5).sum(), rel=0.1)
    weighted = drawn["importance"][0] * replay.weights()[drawn["rows"][0]]
    assert weighted == pytest.approx(np.full(32, weighted[0]))
    assert drawn["importance"].max() == 1


def test_a_late_priority_for_an_overwritten_slot_is_dropped():
    random = np.random.default_rng(0)
    _, replay, add = filled(random)
    rows = replay.draw(1, random)["rows"][0]
    add(20)
    before = replay.weights()
    replay.prioritize(rows, np.full(32, 1000, np.float32))
    assert np.array_equal(replay.weights(), before)


def test_a_transition_takes_at_most_5200_bytes_with_every_array_counted():
    replay = Replay(Settings(replay_capacity=10_000), RACER)
    arrays = [value for value in vars(replay).values() if isinstance(value, np.ndarray)]
    assert sum(array.nbytes for array in arrays) < replay.size_bytes <= 10_000 * row_bytes(RACER)
    assert row_bytes(RACER) <= 5200


@pytest.mark.parametrize("size", [1, 31, 32, 33, 1025, 40_000, 131_073])
def test_the_sum_tree_equals_a_cumulative_sum(size):
    random = np.random.default_rng(size)
    tree, weights = SumTree(size), np.zeros(size)
    for _ in range(20):
        indices = np.unique(random.integers(size, size=50))
        weights[indices] = random.choice([0, 0.5, 1, 64], size=len(indices))
        tree.set(indices, weights[indices])
        assert tree.total == weights.sum()
        if tree.total:
            shares = np.append(random.random(100), 0)
            expected = np.searchsorted(weights.cumsum(), shares * weights.sum(), side="right")
            assert np.array_equal(tree.find(shares), expected)
            assert weights[tree.find(np.ones(1))] > 0


def restore(saving, settings, rows_written, folder):
    segments, priorities_file = saving.result()
    state = RoleState(
        learner_file="none",
        segments=segments,
        priorities_file=priorities_file,
        rows_written=rows_written,
        counters=Counters(),
    )
    restored = Replay(settings, TINY)
    SegmentStore(restored, folder, 1.0).restore(state)
    return restored


def test_a_restored_replay_draws_the_same_batches_and_each_row_is_written_once(tmp_path):
    random = np.random.default_rng(0)
    settings, replay, add = filled(random, chunks=0)
    store = SegmentStore(replay, tmp_path, 1.0)
    for number, chunks in enumerate([3, 0, 9, 7, 40, 5, 6]):
        saved_until = replay.rows_written
        add(chunks)
        replay.prioritize(replay.draw(1, random)["rows"][0], random.random(32, np.float32))
        restored = restore(store.save(number), settings, replay.rows_written, tmp_path)
        new = [load_file(path)["marks"] for path in tmp_path.glob(f"replay-{number:06}-*")]
        assert sum(map(len, new)) == min(200, replay.rows_written - saved_until)
        ours, theirs = (each.draw(4, np.random.default_rng(1)) for each in (replay, restored))
        for name in ours:
            np.testing.assert_allclose(theirs[name], ours[name], rtol=1e-6)
        assert restored.transitions == replay.transitions


@pytest.mark.parametrize("chunks_meanwhile", [3, 40])
def test_rows_arrive_during_a_save_and_those_it_loses_leave_only_true_transitions(
    tmp_path, chunks_meanwhile
):
    random = np.random.default_rng(0)
    settings, replay, add = filled(random, priority_exponent=0)
    whole, rows_written = draw_everything(replay, random), replay.rows_written
    store, read, disk_is_ready = SegmentStore(replay, tmp_path, 1.0), replay.read, threading.Event()
    replay.read = lambda *rows: disk_is_ready.wait(60) and read(*rows)
    saving = store.save(1)
    add(chunks_meanwhile)
    assert not saving.done()
    disk_is_ready.set()
    restored = restore(saving, settings, rows_written, tmp_path)
    kept = draw_everything(restored, random) if restored.can_draw else {}
    assert all(whole[name] == transition for name, transition in kept.items())
    assert len(kept) > len(whole) / 2 if chunks_meanwhile == 3 else not kept


def test_a_thinned_save_restores_only_true_transitions(tmp_path):
    random = np.random.default_rng(0)
    settings, replay, add = filled(random, chunks=0, priority_exponent=0)
    store = SegmentStore(replay, tmp_path, 0.5)
    for number in range(8):
        add(5)
        restored = restore(store.save(number), settings, replay.rows_written, tmp_path)
    whole, thinned = draw_everything(replay, random), draw_everything(restored, random)
    assert 0.3 < len(thinned) / len(whole) < 0.6
    assert all(whole[name] == transition for name, transition in thinned.items())


@pytest.mark.parametrize(
    "change",
    [
        {"frames": np.zeros((3, 2, 3), np.uint8)},
        {"frames": np.zeros((3, 2, 2), np.float32)},
        {"actions": np.int16([-1, 5, 0])},
        {"actions": np.int16([-1, -1, 0])},
        {"rewards": np.float32([0, np.nan, 0])},
        {"marks": np.uint8([FIRST, TERMINATED, 0])},
        {"marks": np.uint8([FIRST, 0, 9])},
        {"marks": np.uint8([])},
    ],
)
def test_a_malformed_chunk_is_refused(change):
    chunk = ChunkMaker(1, np.random.default_rng(0), ending_chance=0).make(2)
    assert well_formed(chunk, TINY)
    assert not well_formed(chunk.model_copy(update=change), TINY)
