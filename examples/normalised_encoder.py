"""An encoder with batch normalisation. From this folder:

hotlap train --network normalised_encoder:encoder
"""

from torch import nn


def encoder(shape):
    """`shape` is (planes, rows, columns), such as (4, 58, 84). Pixels come as 0 to 1."""
    return nn.Sequential(
        nn.Conv2d(shape[0], 16, 8, stride=4, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, bias=False),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
    )
