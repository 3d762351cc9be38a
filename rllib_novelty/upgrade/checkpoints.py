"""A stored trial's state and weights, from any format to today's."""

from typing import Any

import numpy as np

State = dict[str, Any]
# The beginnings of the names of PQN's mixers, up to format 4 and today.
MIXER_PREFIXES = {"maker.": "hypernetwork.", "own.module.": "module."}


def upgraded_state(state: State) -> State:
    """Of a whole algorithm, but for its weights."""
    state = state if "learner" in state else _from_format_2(state)
    sampler, learner = {"behaviour": {}} | state["sampler"], dict(state["learner"])
    if (env := sampler["env"]).keys() == {"steps", "judged"}:  # a VectorEnv's, in format 3
        sampler["env"] = {"episodes": env["steps"], "judged": env["judged"]}
    # Up to format 3, an idle critic's steps were counted, which used up Adam's correction for its moments' bias.
    learner["optimizers"] = {
        "mixer" if name.startswith("mixer_") else name: own | ({} if np.any(own["moments"]) else {"steps": 0})
        for name, own in learner["optimizers"].items()
    }
    if "buffer" in learner:  # up to format 4, episodes were only drawn uniformly, which reads neither of these
        count = len(learner["buffer"]["steps"])
        learner["buffer"] = {"priorities": np.ones(count), "total_rewards": np.zeros(count)} | learner["buffer"]
    if "rate" in (kept := learner.get("kept_wins", {})):  # up to format 4, all wins were of one stage
        wins = kept["wins"] and kept["wins"] | {"stages": np.zeros(len(kept["wins"]["weights"]), int)}
        # Exploring went by that rate, and ended at 8. These counts say the same, until a batch outweighs them.
        wins_in_32_steps = np.nan_to_num(kept["rate"] / 8, nan=1)
        recent = np.outer([wins_in_32_steps, 32, 0, 0], np.ones(len(learner["advantages"]["start_values"])))
        learner["advantages"] = learner["advantages"] | {"recent": recent}
        learner["kept_wins"] = {"rates": np.nan_to_num([kept["rate"]]), "wins": wins}
    return state | {"sampler": sampler, "learner": learner}


def _from_format_2(state: State) -> State:
    """Format 1 too. A connector's state stood under the name of its class, as did that of the advantages."""
    users = {name: stored for name, stored in state["connectors"].items() if stored}
    learner = {"optimizers": state["optimizers"], "advantages": users.pop("EstimateAdvantages", {})}
    ours = {"novelty": users.pop("EstimateNovelty", {}), "influence": users.pop("AddInfluence", {})}
    hits = state["streak"]
    span, is_complete = state.get("streak_span", hits), state.get("has_stopped", hits >= 5)
    streak = {"hits": hits, "span": span, "is_complete": is_complete}
    return state | {"learner": learner, "connectors": ours | {"users": users}, "streak": streak}


def upgraded_weights(weights: State) -> State:
    mixer = dict(weights.get("mixer", {}))
    for old, new in MIXER_PREFIXES.items():
        mixer = {new + name.removeprefix(old) if name.startswith(old) else name: own for name, own in mixer.items()}
    return weights | {"mixer": mixer} if mixer else weights


def upgraded_user_value(value: Any) -> Any:
    """Up to format 3, a number in a user's state was stored as an array without axes."""
    return np.array(value) if np.ndim(value) else np.asarray(value).item()


def upgraded_counts(state: State, features: Any) -> State:
    """Of `entry-count` or `entry-first-visit`, whose `Features` say what the stored bits and ranges mean."""
    if "fine" not in state:  # format 2 has only the ranges of the dimensions without bounds
        ranges = np.tile([[-1.0], [1.0]], len(features.fine_bins))
        ranges[:, features.unbounded] = state.get("ranges", 0)  # with tight bounds, they are never read
        state = state | {"fine": _even_bins(features.fine_bins, *ranges)}
        state["coarse"] = _even_bins(features.coarse_bins, *ranges)
    if "seen" in state:  # up to format 3, an episode had a bit for each feature
        pairs = features.tables.pairs
        bits = np.unpackbits(state["seen"], axis=1, bitorder="little")[:, pairs] & (pairs >= 0)
        words = np.packbits(np.ascontiguousarray(bits), axis=-1, bitorder="little").view(np.uint64)[..., 0]
        state = state | {"singles": state["seen"][:, : -(-features.num_singles // 8)], "pairs": words}
    return state


def _even_bins(counts: np.ndarray, low: np.ndarray, high: np.ndarray) -> State:
    """The state of `ObservedBins` whose middles run from `low` to `high`."""
    has_range, has_value = high > low, high == low
    widths = np.where(has_range, high - low, 0) / (counts - 1)
    stretches = np.tile(np.arange(counts.max() + 1.0), (len(counts), 1))
    stretches[has_value, 0] = low[has_value]
    used, origins = (
        np.where(has_range, counts, has_value).astype(np.int32),
        np.where(has_range, low - widths / 2, 0),
    )
    return {"used": used, "origins": origins, "widths": widths, "stretches": stretches}
