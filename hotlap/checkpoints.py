"""A checkpoint is one manifest, renamed into place after every file that it names is on disk."""

import json
import os
from pathlib import Path

from safetensors import SafetensorError, safe_open

from actors.races import rank
from hotlap.run_folder import write_atomically
from hotlap_core.errors import UserError
from hotlap_core.messages import Evaluation
from hotlap_core.records import Architecture, Episode, FileName, Record, Snapshot
from hotlap_core.user_files import validated
from hotlap_core.weight_files import POLICY_GROUP, write_weights

FORMAT_VERSION = 1
# The one before stays too, so that a reader is never left with a manifest whose files are gone.
_KEPT_MANIFESTS = 2
_OUR_FILES = ("learner-*", "replay-*", "priorities-*", "best-*")


class BestPolicy(Record):
    file: FileName
    env_steps: int
    races: list[Episode]


class Manifest(Record):
    format: int = FORMAT_VERSION
    number: int
    seconds: float
    architecture: Architecture
    snapshot: Snapshot
    table_bytes: dict[str, int]
    """Each CSV's length. A resume cuts off what came after."""
    best: BestPolicy | None

    @property
    def files(self) -> set[str]:
        snapshot = self.snapshot
        named = [snapshot.learner_file, snapshot.priorities_file, self.best and self.best.file]
        return {name for name in named if name} | {each.file for each in snapshot.segments}


def _read_manifest(path: Path) -> Manifest:
    try:
        values = json.loads(path.read_bytes())
        version = int(values["format"])
    except (ValueError, LookupError, TypeError):
        raise UserError(f"{path} is damaged. Delete it to use the checkpoint before.") from None
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format {version}, and this Hotlap reads up to {FORMAT_VERSION}. Upgrade."
        )
    return validated(Manifest, values, path)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Checkpoints:
    def __init__(self, run: Path) -> None:
        self.folder = run.absolute() / "checkpoints"
        paths = self._manifest_paths()
        self.newest = _read_manifest(paths[-1]) if paths else None
        self.best = self.newest.best if self.newest else None
        self._earlier_files: set[str] = set()

    def _manifest_paths(self) -> list[Path]:
        paths = (path for path in self.folder.glob("*.json") if path.stem.isdecimal())
        return sorted(paths, key=lambda path: int(path.stem))

    @property
    def next_number(self) -> int:
        return self.newest.number + 1 if self.newest else 1

    def check_files(self) -> None:
        for name in sorted(self.newest.files if self.newest else ()):
            try:
                safe_open(self.folder / name, "numpy")
            except (OSError, SafetensorError):
                raise UserError(
                    f"{self.folder / name} is gone or damaged. Put it back, or delete "
                    f"{self._manifest_paths()[-1].name} beside it to use the checkpoint before."
                ) from None

    def consider(self, evaluation: Evaluation, architecture: Architecture) -> None:
        """Keeps the policy if it is the best so far. The next manifest names it."""
        if self.best and rank(evaluation.races) <= rank(self.best.races):
            return
        name = f"best-{self.next_number:06}-{evaluation.weights.version}.safetensors"
        write_weights(self.folder / name, architecture, {POLICY_GROUP: evaluation.weights.arrays})
        self.best = BestPolicy(file=name, env_steps=evaluation.env_steps, races=evaluation.races)

    def commit(self, manifest: Manifest) -> None:
        """With the newest checkpoint's own number, it replaces that one."""
        flushed_files = self.newest.files if self.newest else set()
        if manifest.number == self.next_number:
            self._earlier_files = flushed_files
        for name in manifest.files - flushed_files:
            _flush(self.folder / name)
        write_atomically(self.folder / f"{manifest.number:06}.json", manifest.model_dump_json())
        _flush(self.folder)
        self.newest = manifest
        for path in self._manifest_paths()[:-_KEPT_MANIFESTS]:
            path.unlink()
        needed = manifest.files | self._earlier_files
        for pattern in _OUR_FILES:
            for path in self.folder.glob(f"{pattern}[0-9][0-9]-*.safetensors"):
                if path.name not in needed:
                    path.unlink()
