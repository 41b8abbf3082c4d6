"""A reward that also charges for swerving. From this folder:

hotlap check --reward smooth_reward:reward
hotlap train --reward smooth_reward:reward
"""

import math

FULL_TURN = 0xC000
TOP_SPEED = 2113


def reward(before, after):
    turned = math.remainder(after["heading"] - before["heading"], FULL_TURN) / FULL_TURN
    return {
        "distance": (after["distance"] - before["distance"]) / 330,
        "speed": 2 * (after["speed"] - before["speed"]) / TOP_SPEED,
        "swerving": -abs(turned) / 2,
        "damage": -0.3 * (after["power"] < before["power"]),
    }
