"""Every setting of a run. The command's flags and their help come from here."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from hotlap_core.errors import UserError
from hotlap_core.spelling import ONE_OR_MANY, WHOLE_NUMBER, expanded

MOST_ACTORS = 1024
"""On one machine."""
LEAST_CAPACITY = 128
Count = Annotated[int, Field(ge=1, le=10**12), WHOLE_NUMBER]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
UserPath = Annotated[Path, AfterValidator(lambda path: expanded(path).absolute())]
Unit = Literal["steps", "updates"]
NetworkName = Literal["small", "nature", "original"]
RewardName = Literal["lap-time", "speed"]
LossName = Literal["huber", "squared"]
ObservationKind = Literal["pictures", "vectors"]


def _in_threes(value: Any) -> Any:
    """The command line gives every word of a repeated flag in one list."""
    if not (isinstance(value, list) and all(isinstance(each, str) for each in value)):
        return value
    return [value[first : first + 3] for first in range(0, len(value), 3)]


def _rising(ranges: list[tuple[int, float, float]]) -> list[tuple[int, float, float]]:
    if not all(index >= 0 and low < high for index, low, high in ranges):
        raise ValueError("Each range is an index from 0, a low value and a higher one.")
    return ranges


Ranges = Annotated[
    list[tuple[int, float, float]], BeforeValidator(_in_threes), AfterValidator(_rising)
]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    game: str = "racer"
    """racer, racer-pro, fzero, banana, the path of a game file, or a Gymnasium id."""
    recipe: str = "default"
    """A named set of settings: default, original, nature, rainbow, qualifying or touring."""
    steps: Count | None = None
    """Steps to play, over all actors. A race's step is four frames. The game sets the default."""
    minutes: Positive | None = None
    """Stop after this long. Given without steps, it replaces the default length."""
    seed: Annotated[int, Field(ge=0, lt=2**32), WHOLE_NUMBER] = 0
    """Seeds the weights, exploration and draws. Only a serial run repeats exactly."""

    actors: Annotated[int, Field(ge=1, le=MOST_ACTORS), WHOLE_NUMBER] | None = None
    """Emulators to run. The default is one for each core left after the learner."""
    serial: bool = False
    """Run every role in lockstep in this process, with one actor."""
    ray: bool = True
    """Start the roles as Ray actors. Otherwise they are plain processes."""
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    """Where the learner runs: auto, cpu, cuda or cuda:N."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """The learner's arithmetic. Auto is bf16 where the hardware has it."""
    cuda_graph: bool | None = None
    """Replay a GPU's update as one graph. On unless noisy, distributional or the target is soft."""
    learner_threads: Annotated[int, Field(ge=1, le=256), WHOLE_NUMBER] | None = None
    """The learner's CPU threads. The default fits the cores."""
    emulator: Literal["snes9x", "bizhawk"] = "snes9x"
    """The emulator that actors drive. Naming a BizHawk folder chooses bizhawk."""
    bizhawk: UserPath | None = None
    """The folder that holds EmuHawk.exe. HOTLAP_BIZHAWK stands in for it."""
    rom: UserPath | None = None
    """The game's ROM: .sfc, .smc or .zip, with or without a copier header."""
    any_rom: bool = False
    """Accept a ROM whose hash is not the game file's."""
    start: Annotated[list[UserPath], Field(max_length=64), ONE_OR_MANY] | None = None
    """A start from `hotlap play`, or a save state, in place of the tracks. It can be repeated."""
    controls: Literal["basic", "full"] = "basic"
    """A race's actions. Full adds boost, lean, brake and landing to the basic five, and gauges."""
    reward: RewardName = "lap-time"
    """Lap-time pays for distance along the track; speed pays for holding a target speed."""
    mishap_penalty: Annotated[float, Field(ge=0)] | None = None
    """What lap-time charges for a rail or the wrong way. The default is the game's, or 0.3."""
    off_centre_penalty: Annotated[float, Field(ge=0)] | None = None
    """What lap-time charges a step for being one top-speed step off the centre line."""
    bootstrap_endings: bool | None = None
    """In training only a wreck is terminal. The picture shows neither the laps nor the power."""
    drop_actions: Annotated[list[str], Field(max_length=256), ONE_OR_MANY] | None = None
    """An action of the game file that the agent may not take. It can be repeated."""
    step_limit: Count | None = None
    """Cut every episode off after this many steps. The default is the game's limit, or 27,000."""
    observations: ObservationKind | None = None
    """Read a Gymnasium game as pictures or as vectors. The default goes by its shape and values."""
    observation_ranges: Ranges | None = None
    """INDEX LOW HIGH of a Gymnasium channel or value to rescale. The default is measured."""
    action_masks: bool | None = None
    """Take only the actions that a Gymnasium game's mask allows. On for a game that has a mask."""
    game_files: Annotated[list[str], ONE_OR_MANY] | None = None
    """Relative paths that a Gymnasium game needs. The default is those that it is seen to read."""

    weights: UserPath | None = None
    """Begin from this run's best policy, or this weights file, and with its network."""
    network: NetworkName = "small"
    """The Q network's size."""
    last_action: bool = True
    """The state includes the last action, which stops an agent dithering between two."""
    double: bool = True
    """The online network picks the next action, and the target network values it."""
    dueling: bool = True
    """The network has one stream for the state's value and one for the actions' advantages."""
    noisy: bool = False
    """The dense layers carry noise of a learnt size, which actors explore with."""
    distributional: bool = False
    """Learn a distribution of returns (C51) in place of their mean."""
    atoms: Annotated[int, Field(ge=2, le=201), WHOLE_NUMBER] = 51
    """The points of that distribution."""
    value_limit: Positive | None = None
    """C51 represents returns between -LIMIT and +LIMIT. The default follows the game's rewards."""
    loss: LossName = "huber"
    """The loss on the TD error, unless distributional."""
    batch_size: Annotated[int, Field(ge=1, le=4096), WHOLE_NUMBER] = 32
    """Transitions in one update."""
    replay_ratio: Annotated[float, Field(ge=0.01, le=4096)] = 8.0
    """Transitions drawn for each step played."""
    learning_rate: Positive = 3e-4
    """Adam's step size."""
    adam_epsilon: Positive = 1.5e-4
    """Gradients well below this take smaller steps, since they are mostly noise."""
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    """Each update shrinks the weights by this times the learning rate, against overfitting."""
    discount: Share = 0.95
    """The worth of a reward one step later."""
    n_step: Annotated[int, Field(ge=1, le=32), WHOLE_NUMBER] = 3
    """Rewards summed before the target network takes over."""
    target_period: Count = 500
    """How often the target network is copied, in target_period_unit."""
    target_period_unit: Unit = "updates"
    """Learner updates, or steps played."""
    target_tau: Share = 0.0
    """Above 0 the target is soft: each update moves it this share of the way, and none copies."""
    broadcast_updates: Count = 25
    """Updates between two versions of the weights."""
    averaging_updates: Annotated[int, Field(ge=0, le=10**12), WHOLE_NUMBER] = 500
    """Actors drive with a moving average of the weights over about this many updates. 0 is none."""

    replay_capacity: Annotated[int, Field(ge=LEAST_CAPACITY, le=10**12), WHOLE_NUMBER] = 100_000
    """Frames that the replay holds: one a step, and one more an episode."""
    warmup_steps: Count = 1_000
    """Steps played before learning begins."""
    priority_exponent: Share = 0.5
    """How strongly draws favour a large TD error. 0 is uniform."""
    importance_exponent: Share = 0.5
    """How far importance weights undo that bias. 1 is all the way."""

    recolour_share: Share = 0.0
    """The share of drawn pictures that are given random greys, to prepare for other scenery."""
    mirror: bool = False
    """Swap left and right in half of the transitions drawn from races."""

    epsilon_start: Share = 1.0
    """The chance of a random action at first."""
    epsilon_end: Share = 0.02
    """The chance after the decay."""
    epsilon_decay: Count = 5_000
    """The length of the linear decay, in epsilon_decay_unit."""
    epsilon_decay_unit: Literal[Unit, "episodes"] = "steps"
    """Steps played, learner updates, or episodes."""
    epsilon_factor: Share = 1.0
    """If below 1, epsilon is multiplied by this at each of those, in place of the linear decay."""
    epsilon_restart: Share = 0.0
    """If above epsilon_end, epsilon goes back to this whenever it reaches the end."""
    epsilon_spread: Annotated[float, Field(ge=1)] = 5.0
    """Actors end on a ladder from epsilon_end divided by this to epsilon_end times this."""

    evaluation_share: Annotated[float, Field(ge=0, le=0.1)] = 0.1
    """The most of the actors' steps that evaluation takes. 0 turns evaluation off."""
    checkpoint_seconds: Annotated[float, Field(ge=0.1, le=60)] = 55.0
    """Time from one checkpoint to the next."""
    snapshot_minutes: Positive = 60.0
    """Time between the copies of the policy that are kept for good."""
    replay_saved_share: Share = 1.0
    """The share of new steps that a checkpoint writes to disk. 0 saves no replay."""

    @field_validator("device", mode="before")
    @classmethod
    def _refuse_apple_gpu(cls, device: object) -> object:
        if device == "mps":
            raise ValueError("Hotlap does not use Apple's GPU. Drop --device to learn on the CPU.")
        return device

    @field_validator(
        "device", "precision", "emulator", "reward", "network", "loss", "target_period_unit",
        "epsilon_decay_unit", "controls", "observations", mode="before",
    )  # fmt: skip
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    def in_updates(self, amount: int, unit: Unit) -> int:
        if unit == "updates":
            return amount
        return max(1, round(amount * self.replay_ratio / self.batch_size))

    def check_together(self) -> None:
        """Refuses settings that are each valid but contradict one another."""
        warmup = f"warmup_steps ({self.warmup_steps:,})"
        if self.warmup_steps > self.replay_capacity:
            raise UserError(
                f"{warmup} is beyond replay_capacity ({self.replay_capacity:,}). "
                "Lower --warmup-steps or raise --replay-capacity."
            )
        for name, least in (("batch_size", self.batch_size), ("n_step", self.n_step)):
            if least > self.warmup_steps:
                raise UserError(f"{name} ({least:,}) is beyond {warmup}. Raise --warmup-steps.")
        if self.serial and (self.actors or 1) > 1:
            raise UserError("A serial run has one actor. Pass --no-serial, or --actors 1.")
        if self.epsilon_factor < 1 and self.epsilon_restart > self.epsilon_end:
            raise UserError("Only a linear decay restarts. Pass --epsilon-restart 0.")
        if self.reward == "speed" and (self.mishap_penalty, self.off_centre_penalty) != (
            None,
            None,
        ):
            raise UserError("The penalties that this recipe or a flag sets need --reward lap-time.")
        if self.epsilon_end > self.epsilon_start:
            raise UserError("epsilon_end is above epsilon_start. Lower --epsilon-end.")
