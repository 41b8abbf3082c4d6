"""Films an episode. Frames are encoded as they come, so a long one takes no more memory."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from actors.emulators.base import Picture
from actors.games.environment import Environment
from actors.policy import Policy
from hotlap.evaluation.agent_view import beside
from hotlap_core.storage.atomic_write import atomic_file

SUFFIXES = (".mp4", ".gif")
_GIF_FRAMES_PER_SECOND = 15


class Quality(NamedTuple):
    rows: int
    """Players blur when they enlarge, and H.264 keeps colour at half resolution."""
    preset: str
    crf: int


_FOR_A_REPORT = Quality(rows=448, preset="superfast", crf=32)


def _add_mp4_frame(rows: int, stream: Any, image: Image.Image) -> Any:
    import av

    if not (codec := stream.codec_context).is_open:
        zoom = max(1, rows // image.height)
        # The codec takes only even sizes.
        codec.width, codec.height = (n * zoom // 2 * 2 for n in image.size)
    frame = av.VideoFrame.from_ndarray(np.asarray(image), format="rgb24")
    size = codec.width, codec.height
    return stream.encode(frame.reformat(*size, "yuv420p", interpolation="POINT"))


def _add_gif_frame(stream: Any, image: Image.Image) -> Any:
    import av

    if not (codec := stream.codec_context).is_open:
        codec.width, codec.height = image.size
    indexed, palette = image.quantize(method=Image.Quantize.FASTOCTREE), np.full((256, 4), 255)
    colours = np.reshape(indexed.getpalette() or [], (-1, 3))
    palette[: len(colours), 1:] = colours  # behind the alpha
    planes: Any = np.asarray(indexed), palette.astype(np.uint8)
    return stream.encode(av.VideoFrame.from_ndarray(planes, format="pal8"))


@contextlib.contextmanager
def filming(
    environment: Environment, path: Path, draw: Callable[[Picture], Image.Image], quality: Quality
) -> Iterator[None]:
    """A film that fails leaves any earlier file of that name as it was."""
    import av

    kind, rate = path.suffix.lower()[1:], max(1, round(environment.video_frames_per_second))
    # An open file, because FFmpeg would read a name with a colon as a protocol.
    with atomic_file(path) as file, av.open(file, "w", format=kind) as container:
        stream: Any
        add_frame: Callable[[Any, Image.Image], Any]
        if kind == "gif":
            every, add_frame = max(1, rate // _GIF_FRAMES_PER_SECOND), _add_gif_frame
            stream = container.add_stream("gif", rate // every, pix_fmt="pal8")
        else:
            every, add_frame = 1, functools.partial(_add_mp4_frame, quality.rows)
            options = {"preset": quality.preset, "crf": str(quality.crf)}
            stream = container.add_stream("libx264", rate, options, pix_fmt="yuv420p")
        numbers = itertools.count()

        def add(picture: Picture) -> None:
            if next(numbers) % every == 0:
                container.mux(add_frame(stream, draw(picture)))

        environment.on_picture = add
        try:
            yield
        finally:
            environment.on_picture = None
        container.mux(stream.encode())


def filming_agent(
    environment: Environment, policy: Policy, path: Path
) -> contextlib.AbstractContextManager[None]:
    """The game, beside what the agent sees and expects."""
    draw = functools.partial(beside, policy=policy, action_names=environment.action_names)
    return filming(environment, path, draw, _FOR_A_REPORT)
