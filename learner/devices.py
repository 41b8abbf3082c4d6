"""Which device learns, and in what precision."""

import shutil
import subprocess

import torch

from hotlap_core.errors import UserError


def _nvidia_cards() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True)
    except (subprocess.SubprocessError, OSError):
        return []
    return result.stdout.splitlines()


def choose_device(wanted: str) -> str:
    """Never falls back to the CPU in silence: that would waste days beside an idle card."""
    if wanted == "cpu":
        return wanted
    if torch.cuda.is_available():
        device = "cuda" if wanted == "auto" else wanted
        try:
            # A build with no kernels for this card only fails when it runs one.
            torch.ones(1, device=device).add_(1).item()
        except RuntimeError as error:
            raise UserError(
                f"torch {torch.__version__} cannot use {device}: {str(error).splitlines()[0]}. "
                "Install a build for this card from pytorch.org, or pass --device cpu."
            ) from None
        return device
    if cards := _nvidia_cards():
        fix = (
            f"Update the driver to one for CUDA {torch.version.cuda}, check CUDA_VISIBLE_DEVICES"
            if torch.version.cuda
            else "Install a CUDA build of torch from pytorch.org"
        )
        raise UserError(
            f"nvidia-smi sees {cards[0]}, but torch {torch.__version__} cannot use it. "
            f"{fix}, or pass --device cpu."
        )
    if wanted != "auto":
        raise UserError(f"There is no NVIDIA card for --device {wanted}. Pass --device cpu.")
    return "cpu"


def choose_dtype(precision: str, device: str) -> torch.dtype:
    if precision == "auto":
        # torch can emulate bf16 on other hardware, but slower than float32.
        native = (
            torch.cpu._is_avx512_bf16_supported()
            if device == "cpu"
            else torch.cuda.get_device_capability(device) >= (8, 0)
        )
        precision = "bf16" if native else "fp32"
    return torch.bfloat16 if precision == "bf16" else torch.float32


def describe_device(precision: str, device: str) -> str:
    arithmetic = "bf16" if choose_dtype(precision, device) == torch.bfloat16 else "fp32"
    card = "" if device == "cpu" else f"{torch.cuda.get_device_name(device)}, "
    return f"{device} ({card}{arithmetic})"
