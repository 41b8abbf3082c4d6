"""A checkpoint is one manifest, renamed into place after every file that it names is on disk."""

import functools
import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from actors.greedy import rank
from hotlap_core.drafts import write_atomically
from hotlap_core.errors import UserError
from hotlap_core.messages import Evaluation
from hotlap_core.records import AnyEpisode, Architecture, Counters, FileName, Record, Snapshot
from hotlap_core.sealed_files import SUFFIX, flush, is_whole
from hotlap_core.user_files import validated
from hotlap_core.weight_files import POLICY_GROUP, read_weights, write_weights

FORMAT_VERSION = 2
"""Format 1 had no buttons in its architecture, and had each CSV's length as table_bytes."""
SNAPSHOTS_FOLDER = "snapshots"
# The one before stays too: for when the newest is damaged, and for a reader who is a moment late.
_KEPT_MANIFESTS = 2
_OUR_FILES = [
    f"{kind}-[0-9]*-*{suffix}"
    for kind in ("learner", "replay", "priorities", "best")
    for suffix in (SUFFIX, ".draft")
]


class BestPolicy(Record):
    file: FileName
    env_steps: int
    episodes: list[AnyEpisode]


class Manifest(Record):
    format: int = FORMAT_VERSION
    number: int
    seconds: float
    architecture: Architecture
    snapshot: Snapshot
    best: BestPolicy | None

    @property
    def files(self) -> set[str]:
        snapshot = self.snapshot
        named = [snapshot.learner_file, snapshot.priorities_file, self.best and self.best.file]
        return {name for name in named if name} | {each.file for each in snapshot.segments}

    def without(self, files: set[str]) -> Self:
        """The learner's file is the only one that a run cannot do without."""
        kept = self.model_copy(deep=True)
        snapshot = kept.snapshot
        snapshot.segments = [each for each in snapshot.segments if each.file not in files]
        if snapshot.priorities_file in files:
            snapshot.priorities_file = None
        if kept.best and kept.best.file in files:
            kept.best = None
        return kept


def _checksum(values: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(values, sort_keys=True).encode())


def _read_manifest(path: Path) -> Manifest | None:
    """None if it is damaged, or was pruned a moment ago."""
    try:
        values = json.loads(path.read_bytes())
        version = int(values["format"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None
    checksum = values.pop("checksum", None)
    # Unless the number itself is what was damaged.
    known = (_checksum(values | {"format": each + 1}) for each in range(FORMAT_VERSION))
    if version > FORMAT_VERSION and checksum not in known:
        raise UserError(
            f"{path} has format {version}, and this Hotlap reads up to {FORMAT_VERSION}. Upgrade."
        )
    if checksum != _checksum(values):
        return None
    values.pop("table_bytes", None)
    return validated(Manifest, values | {"format": FORMAT_VERSION}, path)


class Checkpoints:
    def __init__(self, run: Path) -> None:
        self.folder = run.absolute() / "checkpoints"
        self._read()

    def _read(self) -> None:
        read = {path: _read_manifest(path) for path in self._manifest_paths()}
        self._damaged_manifests = [path.name for path, manifest in read.items() if not manifest]
        self.kept = list(filter(None, read.values()))
        """Oldest first."""
        self.best = self.newest.best if self.newest else None

    def _manifest_paths(self) -> list[Path]:
        paths = (path for path in self.folder.glob("*.json") if path.stem.isdecimal())
        return sorted(paths, key=lambda path: int(path.stem))

    @property
    def newest(self) -> Manifest | None:
        return self.kept[-1] if self.kept else None

    @property
    def counters(self) -> Counters:
        return self.newest.snapshot.counters if self.newest else Counters()

    @property
    def next_number(self) -> int:
        return self.newest.number + 1 if self.newest else 1

    def return_to_sound(self) -> str | None:
        """Makes `newest` a checkpoint that can be resumed. Returns a notice if damage was found."""
        self._read()
        whole: Callable[[str], bool] = functools.cache(lambda name: is_whole(self.folder / name))
        usable = [each for each in self.kept if whole(each.snapshot.learner_file)]
        newest_files = self.newest.files if self.newest else set()
        damaged = self._damaged_manifests + sorted(name for name in newest_files if not whole(name))
        if not damaged:
            return None
        what = f"{self.folder / damaged[0]} is gone or damaged"
        if not usable:
            raise UserError(f"{what}, and no checkpoint can do without it. Restore it from a copy.")
        intact = [each for each in usable if all(map(whole, each.files))]
        if intact:
            chosen, fix = intact[-1], "is used"
        else:  # most of the replay's files belong to both checkpoints
            chosen = usable[-1].without({name for name in usable[-1].files if not whole(name)})
            fix = "is used without what is damaged"
        self.kept = [*(each for each in self.kept if each.number < chosen.number), chosen]
        self.best = chosen.best
        return f"{what}. Checkpoint {chosen.number} {fix}."

    def consider(self, evaluation: Evaluation, architecture: Architecture) -> None:
        """Keeps the policy if it is the best so far. The next manifest names it."""
        # A tie goes to the later one, as when both reach a game's highest score.
        if self.best and rank(evaluation.episodes) < rank(self.best.episodes):
            return
        stem, groups = f"best-{self.next_number:06}", {POLICY_GROUP: evaluation.weights.arrays}
        name = write_weights(self.folder, stem, architecture, groups)
        self.best = BestPolicy(
            file=name, env_steps=evaluation.env_steps, episodes=evaluation.episodes
        )

    def keep_policy(self, snapshot: Snapshot) -> None:
        """Copies the weights to a folder that is never pruned."""
        folder = self.folder.with_name(SNAPSHOTS_FOLDER)
        folder.mkdir(exist_ok=True)
        architecture, arrays = read_weights(self.folder / snapshot.learner_file)
        stem = f"step-{snapshot.counters.env_steps}"
        flush(folder / write_weights(folder, stem, architecture, {POLICY_GROUP: arrays}))

    def drop_replay(self) -> None:
        """Keeps only the newest checkpoint, without its replay."""
        if (newest := self.newest) and (snapshot := newest.snapshot).priorities_file:
            self.kept = [newest]
            replay = {snapshot.priorities_file, *(each.file for each in snapshot.segments)}
            self.commit(newest.without(replay))

    def commit(self, manifest: Manifest) -> None:
        """With the newest checkpoint's own number, it replaces that one."""
        for name in manifest.files - (self.newest.files if self.newest else set()):
            flush(self.folder / name)
        values = manifest.model_dump(mode="json")
        text = json.dumps(values | {"checksum": _checksum(values)})
        write_atomically(self.folder / f"{manifest.number:06}.json", text)
        flush(self.folder)
        earlier = [each for each in self.kept if each.number < manifest.number]
        self.kept = [*earlier, manifest][-_KEPT_MANIFESTS:]
        self._prune()

    def _prune(self) -> None:
        numbers = {each.number for each in self.kept}
        for path in self._manifest_paths():
            if int(path.stem) not in numbers:
                path.unlink()
        needed = {name for each in self.kept for name in each.files}
        needed |= {self.best.file} if self.best else set()
        for pattern in _OUR_FILES:
            for path in self.folder.glob(pattern):
                if path.name not in needed:
                    path.unlink()
