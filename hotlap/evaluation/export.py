"""`hotlap export`: a run's policy as a file that runs without Hotlap."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from hotlap.evaluation.best_policy import find_policy
from hotlap.store.policies import read_policy
from hotlap.store.run_folder import read_chosen_settings
from hotlap_core.config.user_files import writable_path
from hotlap_core.errors import RunError, UserError
from hotlap_core.storage.atomic_write import write_atomically


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own insides, which a user can do nothing about."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def export_run(run: Path, file: Path, checkpoint: str) -> Path:
    read_chosen_settings(run)
    file = writable_path(file, "--onnx", ".onnx")
    if not find_spec("onnxscript"):
        raise UserError("Exporting needs an extra. Install it with: pip install 'hotlap[onnx]'")
    architecture, arrays = read_policy(find_policy(run, checkpoint).path)
    from torch.onnx import OnnxExporterError

    from learner.onnx_model import onnx_model

    try:
        with _quietly():
            model = onnx_model(architecture, arrays)
    except OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip()[:2000]
        raise RunError(f"torch cannot export {architecture.network} to ONNX: {cause}") from None
    write_atomically(file, model)
    return file
