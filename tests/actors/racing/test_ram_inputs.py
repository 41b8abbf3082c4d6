import numpy as np
import pytest

import hotlap
from actors.games.racing.centre_line import CentreLine
from actors.games.racing.game_loader import load_game
from actors.games.racing.progress import Progress
from actors.games.racing.ram_inputs import RamInputs, mirror_signs
from hotlap.run.resolve_settings import resolve_settings
from tests.support import variant


def seen_from(points, cars, game):
    progress = Progress(CentreLine.through(points), game.rules, cars[0])
    inputs, readings = RamInputs(game, progress), []
    for car in cars:
        progress.update(car)
        readings.append(inputs.read(car))
    return np.array(readings)


@pytest.mark.parametrize("seed", range(5))
def test_the_inputs_are_in_the_cars_frame_and_mirror_by_their_signs(seed):
    game, random = load_game("racer"), np.random.default_rng(seed)
    turn = game.rules.heading_per_turn
    points = list((900 + random.uniform(0, 200, 16)) * np.exp(1j * np.arange(16) * np.pi / 8))
    path = [points[3] + 20j * step + complex(*random.normal(0, 5, 2)) for step in range(4)]
    angles = random.uniform(0, turn, (4, 2))

    def view(move, angle):
        cars = [
            {"x": move(at).real, "y": move(at).imag, "speed": 900, "power": 1000}
            | {"heading": angle(nose), "travel_heading": angle(travel)}
            for at, (nose, travel) in zip(path, angles, strict=True)
        ]
        return seen_from(list(map(move, points)), cars, game)

    plain = view(lambda at: at, lambda angle: angle)
    turned = view(lambda at: 1j * at + 500, lambda angle: angle + turn / 4)
    mirrored = view(lambda at: -at.conjugate(), lambda angle: -angle)
    np.testing.assert_allclose(turned, plain, atol=1e-4)
    np.testing.assert_allclose(mirrored, plain * mirror_signs(game), atol=1e-4)


def test_both_is_the_picture_and_the_vector_of_the_other_two():
    seen = {}
    for inputs in ("pixels", "ram", "both"):
        race = hotlap.make_environment("racer", inputs=inputs)
        race.reset(options={"track": "canyon"})
        seen[inputs] = [race.step(step % 3)[0] for step in range(12)][-1]
        assert seen[inputs] in race.observation_space
    np.testing.assert_equal(seen["both"], {"picture": seen["pixels"], "vector": seen["ram"]})


def test_a_game_file_may_choose_the_inputs(tmp_path):
    settings = resolve_settings({"game": variant(tmp_path, 'training.inputs = "ram"', "racer")})
    assert (settings.inputs, settings.precision) == ("ram", "fp32")
