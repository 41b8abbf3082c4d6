"""The residual encoder of IMPALA (arXiv 1802.01561). It loads as a user's own encoder does."""

from torch import Tensor, nn

from hotlap_core.errors import UserError


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(channels, channels, 3, padding=1)
        self.second = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, maps: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(maps.relu()).relu())
        return maps + change


def encoder(shape: tuple[int, ...]) -> nn.Module:
    if len(shape) != 3:
        raise UserError("--network impala reads pictures, and this run's states are vectors.")
    layers: list[nn.Module] = []
    for inputs, channels in ((shape[0], 16), (16, 32), (32, 32)):
        layers += [nn.Conv2d(inputs, channels, 3, padding=1), nn.MaxPool2d(3, 2, padding=1)]
        layers += [_Residual(channels), _Residual(channels)]
    return nn.Sequential(*layers, nn.ReLU(), nn.Flatten())
