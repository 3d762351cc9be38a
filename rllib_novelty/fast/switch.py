"""The one place where a fast implementation is put in the place of the reference code.

Part          Reference                              Fast
grouping      a network runs on every step           it runs once for each distinct input
ppo_loss      `ppo_loss` by autograd                 sums over equal inputs, with a gradient worked out by hand
table         `Actors.act` at every step             the actor's outputs, once for each distinct observation
mlp, relu     `forward` by autograd                  compiled passes
gru, mingru   `unroll` by autograd                   compiled loops over time, or cuDNN's GRU
adam          torch's operators                      one compiled loop

A part is used only while the code that it stands for is the code that its tests compared it with, whose digests
are in `sources.json`. So any edit to that code takes effect. Once a part follows your edit and the tests pass with
it, record the digests again with `python -m rllib_novelty.fast.switch`.

RLLIB_NOVELTY_PLAIN switches parts off, as in `mlp,table`, or with `all`.
"""

import functools
import hashlib
import inspect
import json
import os
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from rllib_novelty import fast

RECORDED = Path(__file__).with_name("sources.json")


class Part(NamedTuple):
    stands_for: dict[str, str]  # by module, the names of its functions and classes that the part does not run
    replaces: tuple[str, ...] = ()  # a method, and the function that then gets it as `reference`


RUNNING = {"models.inputs": "Inputs.run run_network", "models.recurrent": "Recurrent.forward"}
CHOOSING = {"models.distributions": "Categorical", "models.masks": "masked_logits"}
PARTS = {
    "grouping": Part(RUNNING, ("models.inputs:Inputs.run", "fast.grouping:run")),
    "ppo_loss": Part(
        RUNNING
        | CHOOSING
        | {
            "algorithms.ppo": "ppo_loss huber PpoLearner.loss PpoLearner.critic_values PpoLearner._evaluate "
            "PpoLearner._extra_loss PpoLearner._backward",
            "algorithms.learner": "Learner._evaluate Learner._run Learner._in_agent_order Learner._extra_loss",
            "data.minibatch": "agent_means Minibatch.trains",
            "data.batch": "masks_of",
            "models.policy": "Policy.evaluate",
            "models.distributions": "Categorical OneHot Gaussian Independent",
        },
        ("algorithms.ppo:PpoLearner._backward", "fast.ppo:backward"),
    ),
    "table": Part(
        CHOOSING
        | {
            "sampling.acting": "Acting.act",
            "sampling.sampler": "Sampler.acting",
            "models.actors": "Actors.act Actors.outputs Actors._adjusted Actors._of_each_group Carried.context",
            "models.policy": "Policy.step Policy.draw",
            "models.distributions": "Categorical EpsilonGreedy",
        },
        ("sampling.sampler:Sampler.acting", "fast.table:acting"),
    ),
    "mlp": Part(
        {
            "models.mlp": "Mlp InputStatistics",
            "models.inputs": "Encoding.__call__ InputLayout.__call__ InputLayout.joined",
        }
    ),
    "gru": Part({"models.recurrent": "Recurrent Gru"}),
    "mingru": Part({"models.recurrent": "Recurrent MinGru"}),
    "relu": Part({"models.relu": "ReluNetwork"}, ("models.relu:ReluNetwork.forward", "fast.relu:forward")),
    "adam": Part({"models.adam": "Adam.move"}, ("models.adam:Adam.move", "fast.adam:move")),
}


def install() -> list[str]:
    """Puts each part in place that may be used now, and takes the others out. Returns a warning for each edit."""
    switched_off = set(os.environ.get("RLLIB_NOVELTY_PLAIN", "").split(","))
    recorded, warnings = json.loads(RECORDED.read_text(encoding="utf-8")), []
    fast.enabled.clear()
    for name, part in PARTS.items():
        _restore(part)
        if switched_off & {name, "all"}:
            continue
        if edited := sorted(key for key, _ in digests(part).items() ^ recorded[name].items()):
            warnings.append(f"{edited[0]} has been edited, so it runs in place of the faster `{name}`")
        else:
            fast.enabled.add(name)
    for name in fast.enabled:
        if PARTS[name].replaces:
            owner, method = _method(PARTS[name])
            function = _found(PARTS[name].replaces[1])
            setattr(owner, method, functools.partialmethod(function, reference=getattr(owner, method)))
    return warnings


def _found(name: str) -> Any:
    return pkgutil.resolve_name(f"rllib_novelty.{name}")


def _method(part: Part) -> tuple[type, str]:
    owner, _, method = part.replaces[0].rpartition(".")
    return _found(owner), method


def _restore(part: Part) -> None:
    if part.replaces:
        owner, method = _method(part)
        setattr(owner, method, _reference(vars(owner)[method]))


def _reference(member: Any) -> Any:
    return member.keywords.get("reference", member) if isinstance(member, functools.partialmethod) else member


def functions(part: Part) -> Iterator[tuple[str, Any]]:
    """Those that it stands for, by name, as they are now. A class stands for all its methods."""
    for module, names in part.stands_for.items():
        for name in names.split():
            owner, _, leaf = name.rpartition(".")
            found = vars(_found(f"{module}:{owner}"))[leaf]
            members = (
                {f"{name}.{key}": own for key, own in vars(found).items()}
                if inspect.isclass(found)
                else {name: found}
            )
            for key, member in members.items():
                member = _reference(getattr(member, "fget", member))
                if callable(member) and not re.search(r"\.__(?!init|call)", key):
                    yield key, inspect.unwrap(member)


def digests(part: Part) -> dict[str, str]:
    """Of each function's source, and of the numbers that it reads from its module."""
    found = {}
    for name, function in functions(part):
        source, names = _read(function.__code__) if inspect.isfunction(function) else ("", ())
        values = [function.__globals__.get(each) for each in names]
        numbers = [
            np.asarray(value).tolist() for value in values if isinstance(value, float | int | np.number | tuple)
        ]
        found[name] = hashlib.sha256(f"{source}{numbers}".encode()).hexdigest()[:12]
    return found


@functools.cache
def _read(code: CodeType) -> tuple[str, list[str]]:
    """Its source without comments, docstrings and spaces, and the constants that it names."""
    try:
        source = re.sub(r'(?s)""".*?"""|#[^\n]*', "", inspect.getsource(code))
    except OSError:  # it was typed at a prompt, and so is not ours
        source = ""
    return "".join(source.split()), re.findall(r"\b[A-Z][A-Z_]+\b", source)


if __name__ == "__main__":
    RECORDED.write_text(json.dumps({name: digests(part) for name, part in PARTS.items()}, indent=1) + "\n")
