"""Finds the policies that a run has stored."""

import sys
from pathlib import Path

from safetensors import SafetensorError

from actors.policy import Policy
from hotlap.store.checkpoints import SNAPSHOTS_FOLDER, Checkpoints
from hotlap_core.config.parsing import expanded
from hotlap_core.errors import UserError
from hotlap_core.model.architecture import Architecture
from hotlap_core.model.network import weights_fit
from hotlap_core.storage.checksummed_files import SUFFIX, is_intact
from hotlap_core.storage.weight_files import Arrays, read_weights

_CHECKPOINT_FIX = (
    "--checkpoint takes best, latest, a snapshot such as step-900000, or a weights file."
)


def weights_file(run: Path, checkpoint: str) -> Path:
    if (wanted := checkpoint.casefold()) not in ("best", "latest"):
        kept = (run / SNAPSHOTS_FOLDER).glob(f"*{SUFFIX}")
        by_name = {name: path for path in kept for name in (path.name, path.name.rsplit("-", 1)[0])}
        return by_name.get(wanted, expanded(checkpoint))
    checkpoints = Checkpoints(run)
    if not checkpoints.newest:
        raise UserError(f"{run} has no intact checkpoint yet. The first comes within a minute.")
    for manifest in reversed(checkpoints.kept):
        # A run that has not evaluated has only its latest policy.
        best = manifest.best if wanted == "best" else None
        path = checkpoints.folder / (best.file if best else manifest.state.learner_file)
        if is_intact(path):
            return path
        print(f"{path} is gone or damaged.", file=sys.stderr)
    raise UserError(f"Every copy of the {wanted} policy in {run} is damaged. Try --checkpoint.")


def read_policy(path: Path, fix: str = _CHECKPOINT_FIX) -> tuple[Architecture, Arrays]:
    try:
        if path.is_dir():
            raise ValueError("it is a folder with no checkpoints")
        architecture, arrays = read_weights(path)
        if not weights_fit(arrays, architecture):
            raise ValueError("they do not fit their own architecture")
    except (OSError, SafetensorError, LookupError, TypeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"Cannot read weights from {path}: {cause}. {fix}") from None
    return architecture, arrays


def load_policy(run: Path, checkpoint: str) -> Policy:
    return Policy(*read_policy(weights_file(expanded(run), checkpoint)))


def read_first_weights(source: Path) -> tuple[Architecture, Arrays]:
    """What the `weights` setting names: a run's best policy, or a file."""
    path = weights_file(source, "best") if (source / "checkpoints").is_dir() else source
    return read_policy(path, "--weights takes a run folder or a weights file.")
