"""Choosing a card, with a stand-in for torch that behaves as its CUDA builds are documented to."""

import os
import subprocess
import sys

import pytest

from hotlap_core.config.settings import Settings
from tests.systems import CHECKOUT, bare_environment, write_program

# Any question about one card counts as making a context, which is stricter than torch.
TORCH = """
import os
from types import SimpleNamespace as Names

__version__, dtype, bfloat16, float32 = "2.13.0", str, "bf16", "fp32"
has_context = False

def _open(answer):
    global has_context
    has_context = True
    return answer

def ones(*_, **__):
    if _open(CRASHES):
        os._exit(9)
    if CAPABILITY < ((5, 0) if CUDA == "12.6" else (7, 5)):
        raise RuntimeError("CUDA error: no kernel image is available for execution\\nmore")
    return Names(add_=lambda _: Names(item=lambda: 2))

version, cpu = Names(cuda=CUDA), Names(_is_avx512_bf16_supported=lambda: False)
backends = Names(mps=Names(is_available=lambda: APPLE))
cuda = Names(
    is_available=lambda: AVAILABLE,
    device_count=lambda: int(AVAILABLE),
    get_device_name=lambda _: _open("GeForce"),
    get_device_capability=lambda _: _open(CAPABILITY),
)
"""
SUPERVISOR = """
import sys, torch
from hotlap_core.errors import UserError
from learner.devices import choose_device, describe_device
try:
    print(describe_device("auto", choose_device(sys.argv[1])))
except UserError as error:
    print(error)
assert not torch.has_context
"""
USUAL = {"CUDA": "13.0", "AVAILABLE": True, "CAPABILITY": (8, 6), "APPLE": False, "CRASHES": False}
NO_CUDA = {"CUDA": None, "AVAILABLE": False}
OLD_NVIDIA_SMI = "import sys; sys.exit(2) if 'compute_cap' in str(sys.argv) else print('GeForce')"


@pytest.fixture
def announce(tmp_path):
    def announce(wanted="auto", nvidia_smi=None, **facts):
        settings = "".join(f"{name} = {value!r}\n" for name, value in (USUAL | facts).items())
        (tmp_path / "torch.py").write_text(settings + TORCH)
        if nvidia_smi:
            write_program(tmp_path / "nvidia-smi", nvidia_smi)
        paths = {"PATH": str(tmp_path), "PYTHONPATH": f"{tmp_path}{os.pathsep}{CHECKOUT}"}
        command = [sys.executable, "-c", SUPERVISOR, wanted]
        return subprocess.check_output(
            command, env=bare_environment() | paths, text=True, timeout=60
        ).strip()

    return announce


@pytest.mark.parametrize(
    ("facts", "said"),
    [
        ({}, "cuda (GeForce, bf16)"),
        ({"CAPABILITY": (6, 1), "CUDA": "12.6"}, "cuda (GeForce, fp32)"),
        ({"CAPABILITY": (3, 5)}, "so old a card. Pass --device cpu."),
        ({"CRASHES": True}, "cannot use cuda: a test ended with status 9."),
        ({"wanted": "cuda:1"}, "There is no cuda:1. The last card here is cuda:0."),
        ({"AVAILABLE": False, "nvidia_smi": OLD_NVIDIA_SMI}, "Update the driver"),
        (NO_CUDA | {"APPLE": True}, "cpu (fp32; Hotlap does not use Apple's GPU)"),
    ],
)
def test_the_supervisor_names_the_device_or_the_fix_and_holds_no_context(announce, facts, said):
    assert said in announce(**facts)


@pytest.mark.parametrize(
    "facts",
    [
        {"CAPABILITY": (6, 1)},
        {"AVAILABLE": False, "nvidia_smi": "print('GeForce GTX 1060 6GB, 6.1')"},
        NO_CUDA | {"nvidia_smi": "print('GeForce GTX 1060 6GB, 6.1')"},
    ],
)
def test_a_gtx_1060_is_given_the_line_that_installs_the_tested_torch_for_it(announce, facts):
    pin = "torch==2.14.1"
    assert "\ntorch>=2.14.1," in (CHECKOUT / "constraints.txt").read_text()
    assert f"{pin}+$TORCH_BUILD" in (CHECKOUT / "deploy/Dockerfile").read_text()
    assert announce(**facts).endswith(
        f"{sys.executable} -m pip install {pin}+cu126 "
        "--index-url https://download.pytorch.org/whl/cu126"
    )


def test_apples_gpu_is_refused_in_plain_words():
    with pytest.raises(ValueError, match="does not use Apple's GPU"):
        Settings(device="mps")
