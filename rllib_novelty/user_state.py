"""The state of a user's estimator or connector, as the nested dicts of arrays that a checkpoint holds.

Dicts with names for keys, and arrays, are kept as they are. Anything else, such as a number or a torch optimiser's
`state_dict()`, is kept as its arrays beside an outline in JSON, and comes back with the types that it had.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from novelty_envs.documents import InputError
from rllib_novelty.upgrade.checkpoints import upgraded_user_value

OUTLINE = "{outline}"


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and np.asarray(value).dtype.kind in "biuf"


def _outline(value: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    """Each array is added to `arrays`, and stands in the outline by its key there."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Mapping):
        return {"dict": [_outline(pair, f"{path}[{pair[0]!r}]", arrays) for pair in value.items()]}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": [_outline(item, path, arrays) for item in value]}
    if not (isinstance(value, torch.Tensor) or _is_numeric(value)):
        raise InputError(
            f"{path} is a {type(value).__name__}. A state holds dicts, lists, arrays, tensors, numbers and strings"
        )
    key = str(len(arrays))
    if isinstance(value, torch.Tensor):
        arrays[key] = value.detach().cpu().numpy().copy()
        return {"tensor" if value.is_cpu else "device_tensor": key}
    arrays[key] = np.array(value)
    return {"array" if isinstance(value, np.ndarray) else "scalar": key}


def _filled_in(outline: Any, arrays: Mapping[str, np.ndarray], device: Any) -> Any:
    if not isinstance(outline, dict):
        return outline
    ((kind, content),) = outline.items()
    if kind in ("dict", "list", "tuple"):
        return {"dict": dict, "list": list, "tuple": tuple}[kind](
            _filled_in(item, arrays, device) for item in content
        )
    array = np.array(arrays[content])
    if kind in ("tensor", "device_tensor"):
        return torch.from_numpy(array).to("cpu" if kind == "tensor" else device)
    return array if kind == "array" else array[()]


def stored(state: Any, path: str = "get_state()") -> Any:
    """A copy that a checkpoint can hold. `path` is what an error calls it."""
    if isinstance(state, Mapping) and all(isinstance(key, str) and key and "/" not in key for key in state):
        return {key: stored(value, f"{path}[{key!r}]") for key, value in state.items()}
    if isinstance(state, np.ndarray) and state.ndim and _is_numeric(state):
        return np.array(state)
    arrays: dict[str, np.ndarray] = {}
    outline = json.dumps(_outline(state, path, arrays))
    return arrays | {OUTLINE: np.frombuffer(outline.encode(), np.uint8)}


def restored(state: Any, device: Any = "cpu") -> Any:
    """A copy of what `stored` was given. Tensors that were on a GPU come back on `device`."""
    if not isinstance(state, Mapping):
        return upgraded_user_value(state)
    if OUTLINE in state:
        return _filled_in(json.loads(np.asarray(state[OUTLINE]).tobytes()), state, device)
    return {key: restored(value, device) for key, value in state.items()}
