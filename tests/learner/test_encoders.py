import numpy as np
import pytest
import torch
from torch import nn

from actors.policy import Policy
from benchmarks.inputs import random_batches
from hotlap.run.prepare import architecture_for
from hotlap_core.config.settings import Settings
from learner.cuda_graph import GraphedUpdate
from learner.torch_network import QNetwork
from learner.update import Update, batches_in
from tests.learner.test_update import DEVICES, needs_cuda


def everything(shape):
    return nn.Sequential(
        nn.Conv2d(shape[0], 4, 8, stride=4),
        nn.BatchNorm2d(4),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(),
        nn.LazyLinear(16),
        nn.LayerNorm(16),
    )


class Synchronising(nn.Flatten):
    def forward(self, x):
        return super().forward(x[..., ::8, ::8]) / max(1.0, x.max().item())


class Viewing(nn.Conv2d):
    def forward(self, x):
        return super().forward(x).view(len(x), -1)


def learning(network, device, **chosen):
    settings = Settings(network=network, averaging_updates=0, learning_rate=0.01, **chosen)
    architecture = architecture_for(settings)
    fields = random_batches(0, 6, size=8)
    columns = {name: torch.from_numpy(each).to(device) for name, each in fields.items()}
    return Update(settings, architecture, device), batches_in(columns)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("network", [everything, "impala"])
@pytest.mark.parametrize(
    "chosen", [{"precision": "fp32"}, {"precision": "bf16", "distributional": True, "noisy": True}]
)
def test_an_actor_plays_the_learners_network_in_evaluation_mode(network, chosen, device):
    update, batches = learning(network, device, **chosen)
    first = update.online.arrays()
    for batch in batches[:2]:
        update(batch)
    update.copy_to_target()
    arrays = update.online.arrays()
    assert all((arrays[k] != first[k]).any() for k in arrays if "encoder" in k and "bias" not in k)
    np.testing.assert_equal(update.target.arrays(), arrays)
    if network is everything:  # only the pass that learns may move the statistics
        assert arrays["encoder.1.num_batches_tracked"] == 2

    twin, policy = QNetwork(update.online.architecture), Policy(update.online.architecture, arrays)
    twin.load_arrays(arrays)
    frames = batches[0].frames[0, :1].cpu()
    for frame in frames[0].numpy():
        policy.observe(3, frame)
    expected = twin.description.q_values(
        twin, twin.eval().infer(twin.inputs(frames), torch.tensor([3]))
    )
    np.testing.assert_allclose(policy.q_values(), expected[0], atol=1e-4)


@pytest.mark.parametrize(("network", "last"), [(everything, True), (Viewing(4, 2, 8, 8), False)])
def test_an_encoder_has_its_channels_last_unless_its_code_forbids_it(network, last):
    update, batches = learning(network, "cpu")
    assert update(batches[0]).isfinite().all()
    weight = next(update.online.encoder.parameters())
    assert weight.is_contiguous(memory_format=torch.channels_last) == last


@needs_cuda
@pytest.mark.parametrize(
    ("network", "captured"), [(Synchronising(), False), ("impala", True), (everything, True)]
)
def test_an_encoder_that_cannot_be_captured_learns_without_a_graph(network, captured, capsys):
    update, batches = learning(network, "cuda")
    graphed = GraphedUpdate(update)
    for batch in batches:
        before = update.online.arrays()["value.output.bias"]
        assert graphed(batch).isfinite().all()
        assert update.online.arrays()["value.output.bias"] != before
    assert ("without a CUDA graph" not in capsys.readouterr().err) == captured
