"""The GRU's recurrence, compiled: in torch each of a batch's 300 steps costs some thirty operators.

Gates lie side by side in the order reset, keep, new. `Recurrent.unroll` is the plain twin.
"""

import numpy as np

from rllib_novelty.networks.kernels import F, apply_layer, kernel, standardise, tanh
from rllib_novelty.networks.products import add_product, multiply


@kernel
def _gates(
    projected: np.ndarray,
    transposed: np.ndarray,
    bias: np.ndarray,
    rows: np.ndarray,
    first: np.ndarray,
    earlier: np.ndarray,
    state: np.ndarray,
    looped: np.ndarray,
    gates: np.ndarray,
) -> None:
    """For one time step, write the `state` that it starts from, that state's projection, and the gates."""
    hidden = np.uint64(state.shape[1])
    for env in range(len(rows)):
        for unit in range(hidden):
            state[env, unit] = F(0) if first[env] else earlier[env, unit]
    multiply(state, transposed, looped)
    for env in range(len(rows)):
        row = np.uint64(rows[env])
        for unit in range(hidden + hidden):
            total = projected[row, unit] + looped[env, unit] + bias[unit]
            gates[env, unit] = F(0.5) + F(0.5) * tanh(F(0.5) * total)  # the sigmoid
        for unit in range(hidden):
            looped[env, hidden + hidden + unit] += bias[hidden + hidden + unit]
        new, reset, inner = gates[env, hidden + hidden :], gates[env, :hidden], looped[env, hidden + hidden :]
        for unit in range(hidden):
            new[unit] = tanh(projected[row, hidden + hidden + unit] + reset[unit] * inner[unit])


@kernel
def forward(
    projected: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    rows: np.ndarray,
    first: np.ndarray,
    start: np.ndarray,
) -> np.ndarray:
    """The states [time, env, hidden]."""
    num_envs, hidden = start.shape
    states, transposed = np.empty((len(rows), num_envs, hidden), F), weight.T.copy()
    state, looped, gates = (
        np.empty_like(start),
        np.empty((num_envs, 3 * hidden), F),
        np.empty((num_envs, 3 * hidden), F),
    )
    for time in range(len(rows)):
        earlier = states[time - 1] if time else start
        _gates(projected, transposed, bias, rows[time], first[time], earlier, state, looped, gates)
        for env in range(num_envs):
            keep, new = gates[env, hidden:], gates[env, 2 * hidden :]
            for unit in range(hidden):
                states[time, env, unit] = new[unit] + keep[unit] * (state[env, unit] - new[unit])
    return states


@kernel
def act(
    projected: np.ndarray,
    transposed: np.ndarray,
    bias: np.ndarray,
    head: np.ndarray,
    normalise: bool,
    rows: np.ndarray,
    first: np.ndarray,
    states: np.ndarray,
    logits: np.ndarray,
) -> None:
    """One step of sampling: moves `states` [env, hidden] on, and writes `logits` [env, action].

    An environment's result does not depend on how many are stepped beside it, as it would in torch.
    """
    num_envs, hidden = states.shape
    state, units = np.empty_like(states), np.empty(hidden, F)
    looped, gates = np.empty((num_envs, 3 * hidden), F), np.empty((num_envs, 3 * hidden), F)
    _gates(projected, transposed, bias, rows, first, states, state, looped, gates)
    for env in range(num_envs):
        keep, new = gates[env, hidden:], gates[env, 2 * hidden :]
        for unit in range(hidden):
            units[unit] = states[env, unit] = new[unit] + keep[unit] * (state[env, unit] - new[unit])
        if normalise:
            standardise(units)
        apply_layer(head, units, logits[env])


@kernel
def backward(
    projected: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    rows: np.ndarray,
    first: np.ndarray,
    start: np.ndarray,
    states: np.ndarray,
    d_states: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradients of `projected`, `weight` and `bias`. Gates are worked out again: stored, they are 60 MB."""
    num_envs, hidden = start.shape
    d_projected, d_weight, d_bias = np.zeros_like(projected), np.zeros_like(weight), np.zeros_like(bias)
    state, looped, gates = (
        np.empty_like(start),
        np.empty((num_envs, 3 * hidden), F),
        np.empty((num_envs, 3 * hidden), F),
    )
    transposed, d_looped, d_new = weight.T.copy(), np.empty_like(gates), np.empty(hidden, F)
    later, through = np.zeros_like(start), np.empty_like(start)
    for time in range(len(rows) - 1, -1, -1):
        earlier = states[time - 1] if time else start
        _gates(projected, transposed, bias, rows[time], first[time], earlier, state, looped, gates)
        for env in range(num_envs):
            reset, keep, new, inner = (
                gates[env],
                gates[env, hidden:],
                gates[env, 2 * hidden :],
                looped[env, 2 * hidden :],
            )
            d_reset, d_keep, d_inner = d_looped[env], d_looped[env, hidden:], d_looped[env, 2 * hidden :]
            d_state, d_row = later[env], d_projected[rows[time, env]]
            for unit in range(hidden):
                d_state[unit] += d_states[time, env, unit]
            for unit in range(hidden):
                d_new[unit] = d_state[unit] * (F(1) - keep[unit]) * (F(1) - new[unit] * new[unit])
            for unit in range(hidden):
                d_keep[unit] = d_state[unit] * (state[env, unit] - new[unit]) * keep[unit] * (F(1) - keep[unit])
            for unit in range(hidden):
                d_reset[unit] = d_new[unit] * inner[unit] * reset[unit] * (F(1) - reset[unit])
            for unit in range(hidden):
                d_inner[unit] = d_new[unit] * reset[unit]
            _add(d_row[: 2 * hidden], d_looped[env])
            _add(d_row[2 * hidden :], d_new)
            _add(d_bias, d_looped[env])
        add_product(d_looped.T, state, d_weight)
        multiply(d_looped, weight, through)
        for env in range(num_envs):
            keep = gates[env, hidden:]
            for unit in range(hidden):
                later[env, unit] = F(0) if first[time, env] else later[env, unit] * keep[unit] + through[env, unit]
    return d_projected, d_weight, d_bias


@kernel
def _add(total: np.ndarray, term: np.ndarray) -> None:
    for index in range(len(total)):
        total[index] += term[index]
