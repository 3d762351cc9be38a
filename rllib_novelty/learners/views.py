"""From a batch to its minibatches, and to what each agent's networks see of it."""

from typing import Any

import numpy as np

from novelty_envs.batched import RUNNING
from rllib_novelty.bonuses.numbering import distinct_rows
from rllib_novelty.bonuses.steps import joint_rows
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.columns import Batch
from rllib_novelty.networks.inputs import InputLayout
from rllib_novelty.networks.passes import Inputs
from rllib_novelty.policies.views import Minibatch, View
from rllib_novelty.seeding import Stream, generator


def minibatches(config: TrialConfig, env_steps: int, in_order: bool = False) -> list[Minibatch]:
    """A batch is dealt at random once, so that each part is made ready once. Every agent gets the same parts.

    With a memory or `in_order`, what is dealt is chunks of time, and else single steps.
    """
    common, count = config.common, config.updates.num_minibatches
    if count == 1 and common.chunk_steps == common.rollout_length:
        return [Minibatch()]
    rng = generator(config.seed, Stream.MINIBATCHES, env_steps)
    if common.recurrent or in_order:
        steps = np.arange(config.batch_steps).reshape(-1, common.chunk_steps, common.num_envs)
        by_chunk = np.hstack(list(steps))
        dealt = np.array_split(rng.permutation(by_chunk.shape[1]), min(count, by_chunk.shape[1]))
        return [Minibatch(by_chunk.take(chunks, axis=1), chunks) for chunks in dealt]
    parts = np.array_split(rng.permutation(config.batch_steps), count)
    return [Minibatch(samples[:, None]) for samples in parts]


def _under_latents(batch: Batch, before: np.ndarray, after: np.ndarray) -> tuple[Any, Any, np.ndarray, np.ndarray]:
    """Under two latents an observation is two inputs. Gives each input's row and latent, and each step's."""
    if "latents" not in batch:
        return slice(None), 0, before, after
    latents = batch["latents"].reshape(before.size, -1)
    kept, numbers = distinct_rows(latents)
    pairs = np.column_stack([np.stack([before, after]).ravel(), np.tile(numbers, 2)]).astype(np.int32)
    distinct, inputs = distinct_rows(pairs)
    before, after = inputs.reshape(2, *before.shape)
    return pairs[distinct, 0], latents[kept[pairs[distinct, 1]]], before, after


def views_of(batch: Batch, layout: InputLayout, mask_columns: slice, is_recurrent: bool) -> list[View]:
    """For each agent. Those whose networks take the same inputs share them."""
    views: list[View] = []
    joint = joint_rows(batch["steps"]) if layout.sees_team else None
    for agent, steps in enumerate(batch["steps"]):
        observations, before, after = joint or ([steps.observations], steps.before, steps.after)
        rows, latents, before, after = _under_latents(batch, before, after)
        observations = [own[rows] for own in observations]
        is_like_the_last = joint and views and not layout.indices
        inputs = views[-1].inputs if is_like_the_last else Inputs(layout(observations, agent, latents))
        masks = observations[agent if joint else 0][:, mask_columns] != 0
        views.append(View(inputs, before, after, steps.first, masks, is_recurrent))
    return views


def state_views(batch: Batch, layout: InputLayout, is_recurrent: bool) -> list[View]:
    """For each agent, of the global state. A step leads to the next one's, unless the episode or the batch ends."""
    before = np.arange(batch["outcomes"].size, dtype=np.int32).reshape(batch["outcomes"].shape)
    after, is_last = np.roll(before, -1, axis=0), batch["outcomes"] != RUNNING
    is_last[-1] = True
    after[is_last] = before.size + np.arange(np.count_nonzero(is_last))
    states = np.concatenate([batch["state"].reshape(before.size, -1), batch["next_state"][is_last]])
    kept, numbers = distinct_rows(states)
    states, views = states if len(kept) == len(states) else states[kept], list[View]()
    rows, latents, before, after = _under_latents(batch, numbers[before], numbers[after])
    states = states[rows]
    no_masks = np.zeros((len(states), 0), bool)
    for agent, steps in enumerate(batch["steps"]):
        inputs = views[-1].inputs if views and not layout.indices else Inputs(layout([states], agent, latents))
        views.append(View(inputs, before, after, steps.first, no_masks, is_recurrent))
    return views
