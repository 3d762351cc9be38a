"""`export`: each agent's policy as an ONNX file, which runs without this package."""

import contextlib
import io
import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from novelty_envs.documents import InputError
from novelty_envs.outside.task import Outside
from rllib_novelty.analysis.replay.agent_policy import AgentPolicy
from rllib_novelty.analysis.replay.policy import load_policy
from rllib_novelty.config.identity import shown
from rllib_novelty.runs.files import replace

DESCRIPTION = "policies.json"
MEANINGS = {
    "observation": "As the environment gives it, flattened. Each Discrete in it is a one-hot.",
    "action_mask": "1 where an action is allowed, and else 0. Give ones if the environment has no masks.",
    "memory": "Zeros at an episode's first step, and then the last step's next_memory.",
    "latent": "The team's latent, which is the same for all agents throughout an episode.",
    "action": "The greedy action, as the environment takes it.",
    "outputs": "The logits or action values, with -1e9 where masked. For a Box, the means in standard units.",
    "next_memory": "The next step's memory.",
}


def _as_onnx(policy: AgentPolicy, inputs: dict[str, torch.Tensor]) -> tuple[bytes, dict[str, Any]]:
    """The file, and what it takes and gives. The first axis of each is the batch, and has any length."""
    outputs, batch = policy(**inputs), torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        program: Any = torch.onnx.export(
            policy,
            kwargs=inputs,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes={name: {0: batch} for name in inputs},
        )
    model = program.model_proto
    for node in model.graph.node:  # these are stack traces, with this machine's paths
        del node.metadata_props[:]

    def described(tensors: dict[str, torch.Tensor]) -> dict[str, Any]:
        return {
            name: {"shape": ["batch", *own.shape[1:]], "type": str(own.dtype).removeprefix("torch.")}
            for name, own in tensors.items()
        }

    return model.SerializeToString(), {"inputs": described(inputs), "outputs": described(outputs)}


def export(folder: str | Path, out: str | Path, *, trust_code: bool = False) -> list[Path]:
    """Write a trial's newest policies to `out`: `agent_0.onnx`, ..., and `policies.json`. Returns their paths.

    `trust_code` is as for `load_policy`. The folder `out` must be new or empty.
    """
    if not find_spec("onnxscript"):
        raise InputError("export needs the extra `export`: pip install 'rllib-novelty[export]', or `./run true`")
    out = Path(out).expanduser()
    if out.is_file() or any(out.glob("*")):
        raise InputError(f"--out: {out} is in the way. Give a folder that is new or empty")
    team, files = load_policy(folder, trust_code=trust_code), {}
    agents: list[dict[str, Any]] = []
    task = team.config.task()
    for number, own in enumerate(team.env.agents):
        policy = AgentPolicy(team.actors, task, number).eval()
        files[f"{own}.onnx"], facts = _as_onnx(policy, policy.example_inputs())
        name = task.agents[number].name if isinstance(task, Outside) else own
        agents.append({"agent": name, "file": f"{own}.onnx"} | facts | policy.notes)
    meanings = {name: MEANINGS[name] for side in ("inputs", "outputs") for name in agents[0][side]}
    description = {"env": shown("env", team.config.env), "meanings": meanings, "agents": agents}
    files[DESCRIPTION] = json.dumps(description, indent=1).encode() + b"\n"
    out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        replace(out / name, content)
    return [out / name for name in files]
