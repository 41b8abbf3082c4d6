"""Every setting of a run. The command's flags and their help come from here."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from hotlap_core.config.parsing import (
    ONE_OR_MANY,
    WHOLE_NUMBER,
    Assignments,
    anchored,
    built_in_or_own,
)
from hotlap_core.errors import UserError

MOST_ACTORS = 1024
"""On one machine."""
LEAST_CAPACITY = 128
SCRIPTED = "scripted"
Count = Annotated[int, Field(ge=1, le=10**12), WHOLE_NUMBER]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
UserPath = Annotated[
    Path, AfterValidator(anchored), PlainSerializer(Path.as_posix, when_used="json")
]
_LOWER_CASE = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)
Unit = Literal["steps", "updates"]
NetworkName = Literal["small", "nature", "original", "impala"]
RewardName = Literal["lap-time", "speed"]
AnyNetwork = Annotated[str, built_in_or_own("network", NetworkName)]
LossName = Literal["huber", "squared"]
ObservationKind = Literal["pictures", "vectors"]


def _not_apples(device: object) -> object:
    if device == "mps":
        raise ValueError("Hotlap does not use Apple's GPU. Drop --device to learn on the CPU.")
    return device


_Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$"), BeforeValidator(_not_apples)]


def _scripted_or_path(source: object) -> object:
    if not isinstance(source, str | Path):
        return source
    is_scripted = str(source).strip().lower() == SCRIPTED
    return SCRIPTED if is_scripted else anchored(source).as_posix()


_Demo = Annotated[str, BeforeValidator(_scripted_or_path)]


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


SECTIONS = {
    "game": "Run", "actors": "Processes and devices", "emulator": "Emulator", "track": "Episodes",
    "observations": "Gymnasium games", "weights": "Network", "loss": "Learning",
    "replay_capacity": "Replay buffer", "demos": "Demonstrations", "epsilon_start": "Exploration",
    "evaluation_share": "Evaluation and checkpoints",
}  # fmt: skip
"""The headings of the help and the manual, each by the first setting under it. Order matters."""
EMULATOR_SETTINGS = ("emulator", "bizhawk", "core", "rom")
"""Each machine that plays a race has its own."""
RESUME_FLAGS = (
    "steps", "minutes", "actors", "serial", "ray", "device", *EMULATOR_SETTINGS,
    "replay_capacity", "learning_rate", "cuda_graph", "tensorboard",
)  # fmt: skip


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    game: str = "racer"
    """The game: racer, racer-pro, fzero, banana, a game file's path, or a Gymnasium id."""
    recipe: str = "default"
    """Named set of settings: default, original, nature, rainbow, qualifying or touring."""
    steps: Count | None = None
    """Steps to train for, over all actors. A step is one action. Default: set by the game."""
    minutes: Positive | None = None
    """Total minutes to train for. Without --steps, it replaces the game's default length."""
    seed: Annotated[int, Field(ge=0, lt=2**32), WHOLE_NUMBER] = 0
    """Random seed for the network, exploration and replay. Only --serial runs repeat exactly."""

    actors: Annotated[int, Field(ge=1, le=MOST_ACTORS), WHOLE_NUMBER] | None = None
    """Number of actors, each with its own copy of the game. Default: one per spare core."""
    serial: bool = False
    """Run one actor, the replay and the learner in turn in one process, as for debugging."""
    ray: bool = True
    """Run the actors, replay and learner under Ray. With --no-ray they are plain processes."""
    device: Annotated[_Device, _LOWER_CASE] = "auto"
    """Device that the learner trains on: auto, cpu, cuda or cuda:N."""
    precision: Annotated[Literal["auto", "bf16", "fp32"], _LOWER_CASE] = "auto"
    """The learner's floating-point type. auto picks bf16 where the hardware supports it."""
    cuda_graph: bool | None = None
    """Run each GPU update as one CUDA graph, which is faster. On by default, except with --noisy,
    --distributional, --target-tau, impala or your own network."""
    learner_threads: Annotated[int, Field(ge=1, le=256), WHOLE_NUMBER] | None = None
    """Number of CPU threads for the learner. Default: half the cores, at most 4; 1 with a GPU."""
    emulator: Annotated[Literal["snes9x", "bizhawk"], _LOWER_CASE] = "snes9x"
    """SNES emulator to play on. Giving --bizhawk DIR also selects bizhawk."""
    bizhawk: UserPath | None = None
    """BizHawk's folder, which holds EmuHawk.exe. Default: $HOTLAP_BIZHAWK."""
    core: UserPath | None = None
    """A libretro SNES core to play on, such as RetroArch's snes9x_libretro.so. A recent Snes9x is
    quicker than the default, which pip installs, or on Windows `hotlap fetch-core`."""
    rom: UserPath | None = None
    """Your copy of the game's ROM: .sfc, .smc or .zip, with or without a copier header."""
    any_rom: bool = False
    """Accept a ROM whose SHA-1 differs from the one in the game file, such as a hack."""
    track: Annotated[list[str], Field(max_length=256), ONE_OR_MANY] | None = None
    """Name of a track to train on, in place of the game's training tracks. Repeatable."""
    start: Annotated[list[UserPath], Field(max_length=64), ONE_OR_MANY] | None = None
    """Begin races from this file instead of the game's training tracks: a start saved in `hotlap
    play`, or an emulator's save state. Repeatable."""
    controls: Annotated[Literal["basic", "full"], _LOWER_CASE] = "basic"
    """Actions in a race. basic is accelerate, steer and drift. full adds boost, lean, brake and
    land, and draws bars for power, boosts and speed on each frame."""
    inputs: Annotated[Literal["pixels", "ram", "both"], _LOWER_CASE] = "pixels"
    """What the agent sees in a race: the screen's pixels, or numbers from the game's RAM (speed,
    slip, power, boosts and the road ahead), or both."""
    reward: Annotated[str, built_in_or_own("reward", RewardName)] = "lap-time"
    """Reward in a race. lap-time pays for distance along the track, and speed for going fast.
    MODULE:NAME is your own function of the game's variables before and after a step."""
    mishap_penalty: Annotated[float, Field(ge=0)] | None = None
    """Penalty in the lap-time reward for a step that loses power or goes the wrong way. Unless
    set, it is the game file's, or 0.3."""
    off_centre_penalty: Annotated[float, Field(ge=0)] | None = None
    """Penalty per step in the lap-time reward for leaving the centre line, multiplied by the
    distance from it in steps of travel at top speed. Default: the game file's, or 0."""
    bootstrap_endings: bool | None = None
    """Treat finishing, low power and going the wrong way as time limits, not terminal states, since
    the agent cannot see them coming."""
    drop_actions: Annotated[list[str], Field(max_length=256), ONE_OR_MANY] | None = None
    """Name of a race action that the agent may not take, such as drift_left. Repeatable."""
    step_limit: Count | None = None
    """Truncate every episode after this many steps. Default: the game's limit, or 27,000."""
    observations: Annotated[ObservationKind | None, _LOWER_CASE] = None
    """Read a Gymnasium game's observations as pictures or as vectors. Default: detected."""
    observation_ranges: Ranges | None = None
    """Rescale channel or value INDEX of a Gymnasium observation from the range LOW to HIGH. Give
    INDEX LOW HIGH. Repeatable. Default: measured in random play."""
    action_masks: bool | None = None
    """Take only the actions that a Gymnasium game's action mask allows. On if it has one."""
    game_arg: Assignments | None = None
    """NAME=VALUE to pass to a Gymnasium game's constructor, such as map_name=8x8. Repeatable."""
    game_files: Annotated[list[str], ONE_OR_MANY] | None = None
    """Relative path of a file that a Gymnasium game reads. Later commands refuse to run from a
    folder without it. Repeatable. Default: detected."""

    weights: UserPath | None = None
    """Start from the best policy of this run folder, or from this weights file."""
    network: AnyNetwork = "small"
    """The Q network: small suits a CPU, nature is Nature DQN's, original has 5 convolutions, and
    impala is residual. MODULE:NAME is your own function from a state's shape to a torch encoder."""
    centre_pictures: bool = False
    """Give a built-in network pixels from -2 to 2 instead of 0 to 1, to learn sooner."""
    last_action: bool = True
    """Give the network the previous action as an input, which reduces dithering."""
    double: bool = True
    """Double DQN: the online network picks the next action, and the target network values it."""
    dueling: bool = True
    """Dueling DQN: separate streams estimate the state's value and each action's advantage."""
    noisy: bool = False
    """Noisy networks: add learnt noise to the dense layers, which actors explore with."""
    distributional: bool = False
    """C51: learn a distribution of returns for each action instead of only their mean."""
    atoms: Annotated[int, Field(ge=2, le=201), WHOLE_NUMBER] = 51
    """Number of atoms in C51's return distribution (see --distributional)."""
    value_limit: Positive | None = None
    """C51 represents returns between -LIMIT and +LIMIT. Default: from the game's rewards."""
    loss: Annotated[LossName, _LOWER_CASE] = "huber"
    """Loss on the TD error. C51 (--distributional) ignores it and uses the KL divergence."""
    batch_size: Annotated[int, Field(ge=1, le=4096), WHOLE_NUMBER] = 32
    """Number of transitions in each gradient update."""
    replay_ratio: Annotated[float, Field(ge=0.01, le=4096)] = 8.0
    """Transitions sampled for each step played. With batches of 32, 8 is an update per 4 steps."""
    learning_rate: Positive = 3e-4
    """Learning rate of the Adam optimiser."""
    learning_rate_halving: Annotated[int, Field(ge=0, le=10**12), WHOLE_NUMBER] = 0
    """Updates after which the learning rate has halved. It is a third after twice as many, and so
    on down to a tenth. 0 keeps it constant."""
    adam_epsilon: Positive = 1.5e-4
    """Epsilon of the Adam optimiser. Gradients well below it give smaller steps."""
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    """AdamW's weight decay: each update shrinks the weights by this times the learning rate."""
    discount: Share = 0.95
    """Discount factor (gamma): what a reward one step later is worth now."""
    n_step: Annotated[int, Field(ge=1, le=32), WHOLE_NUMBER] = 3
    """Number of rewards in an n-step return, before the target network's estimate is used."""
    action_gap: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Advantage learning: lower an action's target by this fraction of how far it trails the best
    action, so that close actions are told apart. 0 turns it off."""
    target_period: Count = 500
    """Copy the online network to the target network this often, in --target-period-unit."""
    target_period_unit: Annotated[Unit, _LOWER_CASE] = "updates"
    """What --target-period counts: steps played, or the learner's updates."""
    target_tau: Share = 0.0
    """Soft target updates: move the target network this fraction of the way to the online one at
    every update. 0 copies it every --target-period instead."""
    broadcast_updates: Count = 25
    """Send new weights to the actors after this many updates."""
    averaging_updates: Annotated[int, Field(ge=0, le=10**12), WHOLE_NUMBER] = 500
    """Actors use a moving average of the weights over about this many updates. 0 turns it off."""

    replay_capacity: Annotated[int, Field(ge=LEAST_CAPACITY, le=10**12), WHOLE_NUMBER] = 100_000
    """Number of observations that the replay buffer holds, which is about one per step."""
    warmup_steps: Count = 1_000
    """Steps to play into the replay buffer before learning begins."""
    priority_exponent: Share = 0.5
    """Prioritized replay's alpha: how much sampling favours large TD errors. 0 is uniform."""
    importance_exponent: Share = 0.5
    """Prioritized replay's beta: how much importance weights correct its bias. 1 is fully."""

    recolour_share: Share = 0.0
    """Fraction of sampled pictures given random grey levels, which helps on unseen scenery."""
    mirror: bool = False
    """Flip half of a race's sampled transitions left to right, with their actions."""

    demos: Annotated[list[_Demo], Field(max_length=256), ONE_OR_MANY] | None = None
    """Begin by imitating a teacher: `scripted` for the scripted driver, or a .bk2 movie of a race,
    from BizHawk or `hotlap play`. Repeatable."""
    demo_share: Share = 0.5
    """Fraction of each batch that comes from --demos at first. It falls to 0 by --demo-steps."""
    demo_steps: Count = 10_000
    """Steps after which --demos are no longer used, so that the agent can pass its teacher."""
    demo_margin: Positive = 0.1
    """How far above the other actions' values the agent learns to put that of a teacher's action.
    The default is about what the built-in rewards pay for one step at top speed."""

    epsilon_start: Share = 1.0
    """Epsilon, the probability of a random action, at the start of training."""
    epsilon_end: Share = 0.02
    """Epsilon, the probability of a random action, once it has finished decaying."""
    epsilon_decay: Count = 5_000
    """How long epsilon takes to fall linearly to --epsilon-end, in --epsilon-decay-unit."""
    epsilon_decay_unit: Annotated[Literal[Unit, "episodes"], _LOWER_CASE] = "steps"
    """What epsilon's schedule counts: steps played, the learner's updates, or episodes."""
    epsilon_factor: Share = 1.0
    """Decay epsilon exponentially, by this factor for each --epsilon-decay-unit. 1 is linear."""
    epsilon_restart: Share = 0.0
    """Reset epsilon to this value whenever it reaches --epsilon-end. 0 never resets it."""
    epsilon_spread: Annotated[float, Field(ge=1)] = 5.0
    """Spread the actors' final epsilons from --epsilon-end / this to --epsilon-end * this."""
    scout_hold_steps: Annotated[int, Field(ge=0, le=10_000), WHOLE_NUMBER] = 0
    """When stuck, explore with random actions that are each held for up to this many steps: before
    a bend that keeps ending races, or in every other episode while the score stays at its lowest.
    0 turns it off."""

    evaluation_share: Annotated[float, Field(ge=0, le=0.1)] = 0.1
    """Largest fraction of the actors' steps to spend on evaluation episodes. 0 turns it off."""
    checkpoint_seconds: Annotated[float, Field(ge=0.1, le=60)] = 55.0
    """Seconds between checkpoints, which a run resumes from."""
    snapshot_minutes: Positive = 60.0
    """Minutes between snapshots: copies of the policy in snapshots/ that are never deleted."""
    replay_saved_share: Share = 1.0
    """Fraction of the replay buffer's new steps that each checkpoint saves to disk. 0 is none."""
    tensorboard: bool = False
    """Also write the run's metrics as TensorBoard event files, in its tensorboard/ folder."""
    code_hashes: dict[str, str] | None = None
    """The hash of each module of yours that the run uses. Hotlap fills it in. It has no flag."""

    @property
    def own_code(self) -> list[str]:
        """Each MODULE:NAME that it names."""
        game = "" if self.game.lower().endswith(".toml") else self.game
        return [name for name in (game, self.reward, self.network) if ":" in name]

    @property
    def horizon_steps(self) -> float:
        """How many steps' rewards the discount adds up to."""
        return 1 / max(1 - self.discount, 1e-3)

    def in_updates(self, amount: int, unit: Unit) -> int:
        if unit == "updates":
            return amount
        return max(1, round(amount * self.replay_ratio / self.batch_size))

    def check_together(self) -> None:
        """Refuses settings that are each valid but contradict one another."""
        warmup = f"warmup_steps ({self.warmup_steps:,})"
        if self.warmup_steps > self.replay_capacity:
            raise UserError(
                f"{warmup} is larger than replay_capacity ({self.replay_capacity:,}). "
                "Lower --warmup-steps or raise --replay-capacity."
            )
        for name, least in (("batch_size", self.batch_size), ("n_step", self.n_step)):
            if least > self.warmup_steps:
                raise UserError(
                    f"{name} ({least:,}) is larger than {warmup}. Raise --warmup-steps."
                )
        if self.serial and (self.actors or 1) > 1:
            raise UserError("A serial run has one actor. Pass --no-serial, or --actors 1.")
        if self.epsilon_factor < 1 and self.epsilon_restart > self.epsilon_end:
            raise UserError("Only a linear decay restarts. Pass --epsilon-restart 0.")
        if self.reward == "speed" and {self.mishap_penalty, self.off_centre_penalty} != {None}:
            raise UserError("The penalties that this recipe or a flag sets need --reward lap-time.")
        if self.action_gap and self.action_masks:
            raise UserError("--action-gap would count actions that a mask forbids. Drop it.")
        if self.epsilon_end > self.epsilon_start:
            raise UserError("epsilon_end is above epsilon_start. Lower --epsilon-end.")


def section_of(name: str) -> str:
    names = list(Settings.model_fields)
    return [SECTIONS[each] for each in names[: names.index(name) + 1] if each in SECTIONS][-1]
