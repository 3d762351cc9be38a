"""A trial's memory, from the arrays that it will hold. `benchmarks/memory.py` sets this beside the truth."""

from typing import TYPE_CHECKING

from novelty_envs.batched import Description
from novelty_envs.documents import InputError
from rllib_novelty.names import ESTIMATORS

if TYPE_CHECKING:
    from rllib_novelty.config.schema import TrialConfig

LIMIT, FOR_DEFAULTS = 8e9, 2e9  # bytes: past one a trial is refused, and a default batch is kept under the other
MAX_STATE_BYTES = 400_000_000  # of all that the bonuses keep from batch to batch. It comes on top
PROCESS = 5e8  # Python, torch and RLlib
NUMBER = 4  # bytes
BUFFER = "the replay buffer"


def novelty_size(config: TrialConfig, env: Description) -> int:
    """Of what an estimator sees."""
    own = env.view_size or len(env.scale)
    return {"own": own, "team": env.num_agents * own, "state": env.state_size}[config.novelty.observation]


def arrays_of(config: TrialConfig, env: Description) -> dict[str, float]:
    """The bytes of each kind at an iteration's peak. Each factor counts the copies that are held at once."""
    ppo, model, agents, steps = config.ppo, config.model, env.num_agents, config.batch_steps
    rows = min(steps, 4 * env.floor.walls.size) if env.tabular and env.floor else steps  # one agent's distinct ones
    critic = ppo.critic if config.section == "ppo" else "own"
    state = env.state_size if config.needs_state else 0
    shared_input = {"own": 0, "central": agents * len(env.scale), "state": state}[critic]
    is_qmix = config.section != "ppo" and config.updates.critic_sees == "state"
    mixed = (state or agents * len(env.scale)) + 64 * agents if is_qmix else 0
    seen = novelty_size(config, env) if config.estimators and config.novelty.observation != "own" else 0
    team_view = seen * (1.5 if config.is_one_for_the_team else agents)
    gru, mingru = (ppo.recurrent and model.memory == name for name in ("gru", "mingru"))
    width = len(env.scale) + 2 * (shared_input or len(env.scale)) + 3 * model.hidden * (model.depth + 6 * gru)
    numbers = {
        "rewards, values and other columns": 56 * agents * steps,
        "observations": 6 * agents * rows * (env.row_size + env.num_actions) + 4 * steps * team_view,
        "the self-imitation buffer": 2 * min(512 * ppo.kept_wins, steps) * (agents * env.row_size + state),
        "global states": 5 * steps * state + 4 * steps * mixed,
        "critics' inputs": 3.5
        * steps
        * shared_input
        * (agents if ppo.share_weights and not config.has_team_critic else 1),
        "activations": model.hidden
        * (4.5 * rows * model.depth + gru * 8 * steps + (3 * gru + 2 * mingru) * agents * rows),
        "weights": 8 * len(config.modules(env)) * width * model.hidden,
    }
    buffer = config.updates.replays * 4 * config.replay.buffer_mb * 1e6  # it is copied for each checkpoint
    return {kind: NUMBER * count for kind, count in numbers.items()} | {BUFFER: buffer}


def needed_by(config: TrialConfig, env: Description) -> float:
    return PROCESS + sum(arrays_of(config, env).values())


def is_too_large_for_a_default(config: TrialConfig, env: Description) -> bool:
    """Whether a smaller batch is called for. That would not shrink a replay buffer."""
    return needed_by(config, env) - arrays_of(config, env)[BUFFER] > FOR_DEFAULTS


def refuse_past_the_limit(config: TrialConfig, env: Description) -> None:
    if (needed := needed_by(config, env)) > LIMIT:
        arrays = arrays_of(config, env)
        raise InputError(
            f"a trial would take about {needed / 1e9:,.0f} GB, over the limit of {LIMIT / 1e9:.0f} GB, most of it "
            f"for {max(arrays, key=arrays.__getitem__)}. Lower ppo.num_envs, ppo.rollout_length or model.hidden"
        )


def longest_remembered(config: TrialConfig, env: Description) -> int | None:
    """How many steps of each running episode the episodic memory has room for, or None if it has room for all."""
    built_in = ESTIMATORS["episodic"].get(config.estimators.get("episodic", ""))
    if not (built_in and built_in.remembers):
        return None
    size = novelty_size(config, env)
    room = MAX_STATE_BYTES // (NUMBER * size * config.common.num_envs * env.num_agents)
    return room if room < min(config.novelty.window or env.max_steps, env.max_steps) else None


def state_too_large(cause: str) -> InputError:
    return InputError(
        f"{cause} over the limit of {MAX_STATE_BYTES // 10**6} MB for what the bonuses remember. "
        "Set novelty.window or adapter.novelty_view, or lower ppo.num_envs"
    )
