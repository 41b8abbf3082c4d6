"""Which device learns, and in what precision. Choosing one leaves no CUDA context behind."""

import contextlib
import functools
import json
import subprocess
import sys
from collections.abc import Callable

import torch

from hotlap_core.errors import UserError
from hotlap_core.processes import system
from learner.card_probe import Card, capability_of

_PROBE_SECONDS = 180.0
_NVIDIA_SMI_SECONDS = 20.0
# PyPI's torch has no kernels for cards older than Turing. The cu126 build goes back to Maxwell,
# and ended with torch 2.14.
_OLDEST_ON_PYPI, _OLDEST_ON_CU126 = 7.5, 5.0
_CU126_BUILD = "torch==2.14.1+cu126 --index-url https://download.pytorch.org/whl/cu126"
_OLDEST_WITH_BF16 = 8.0


def _listed_card() -> Card | None:
    """The first that nvidia-smi sees. Older drivers refuse to be asked for its capability."""
    for fields in ("name,compute_cap", "name"):
        command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
        with contextlib.suppress(subprocess.SubprocessError, OSError):
            listed = subprocess.run(
                command, capture_output=True, text=True, timeout=_NVIDIA_SMI_SECONDS, check=True
            )
            for line in listed.stdout.splitlines():
                name, _, capability = line.partition(", ")
                return Card(name, float(capability) if capability[:1].isdigit() else None)
    return None


def _probe(device: str) -> Card:
    command = [sys.executable, "-P", "-m", "learner.card_probe", device]
    try:
        probe = subprocess.run(command, capture_output=True, text=True, timeout=_PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        return Card(device, None, f"it did not answer in {_PROBE_SECONDS:.0f} s")
    if probe.returncode:
        last_line = probe.stderr.strip().rpartition("\n")[2]
        return Card(device, None, last_line or f"a test ended with status {probe.returncode}")
    return Card(*json.loads(probe.stdout.splitlines()[-1]))


@functools.cache
def _usable_card(device: str) -> Card:
    if (card := _probe(device)).error:
        fix = _how_to_use(card, "Check the driver and the card's free memory")
        raise UserError(f"torch {torch.__version__} cannot use {card.name}: {card.error}. {fix}")
    return card


def _how_to_use(card: Card, usual_fix: str) -> str:
    if card.capability and card.capability < _OLDEST_ON_CU126:
        return "No build of torch that Hotlap runs on supports so old a card. Pass --device cpu."
    if card.capability and card.capability < _OLDEST_ON_PYPI and torch.version.cuda != "12.6":
        return (
            "Pass --device cpu, or install the build that supports this card:\n"
            f"  {system.command_line(sys.executable)} -m pip install {_CU126_BUILD}"
        )
    return f"{usual_fix}, or pass --device cpu."


def choose_device(wanted: str) -> str:
    """Never falls back to the CPU in silence: that would waste days beside an idle card."""
    if wanted == "cpu":
        return wanted
    if torch.cuda.is_available():  # this counts the cards, and makes no context
        device, count = "cuda" if wanted == "auto" else wanted, torch.cuda.device_count()
        if int(device.partition(":")[2] or 0) >= count:
            raise UserError(f"There is no {device}. The last card here is cuda:{count - 1}.")
        _usable_card(device)
        return device
    if card := _listed_card():
        usual_fix = (
            f"Update the driver to one for CUDA {torch.version.cuda}, check CUDA_VISIBLE_DEVICES"
            if torch.version.cuda
            else "Install a CUDA build of torch from pytorch.org"
        )
        raise UserError(
            f"nvidia-smi sees {card.name}, but torch {torch.__version__} cannot use it. "
            f"{_how_to_use(card, usual_fix)}"
        )
    if wanted != "auto":
        raise UserError(f"There is no NVIDIA card for --device {wanted}. Pass --device cpu.")
    return "cpu"


def _arithmetic(precision: str, device: str, capability: Callable[[str], float | None]) -> str:
    if precision != "auto":
        return precision
    # torch can emulate bf16 on other hardware, but slower than float32.
    native = (
        torch.cpu._is_avx512_bf16_supported()
        if device == "cpu"
        else (capability(device) or 0) >= _OLDEST_WITH_BF16
    )
    return "bf16" if native else "fp32"


def choose_dtype(precision: str, device: str) -> torch.dtype:
    """For the learner's own process, since it opens the card."""
    is_bf16 = _arithmetic(precision, device, capability_of) == "bf16"
    return torch.bfloat16 if is_bf16 else torch.float32


def describe_device(precision: str, device: str) -> str:
    arithmetic = _arithmetic(precision, device, lambda _: _usable_card(device).capability)
    if device != "cpu":
        return f"{device} ({_usable_card(device).name}, {arithmetic})"
    apple = "; Hotlap does not use Apple's GPU" if torch.backends.mps.is_available() else ""
    return f"cpu ({arithmetic}{apple})"
