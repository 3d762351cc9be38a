"""Where a learner's networks are."""

import os

import torch

from novelty_envs.documents import InputError


def refuse_without_cuda() -> None:
    if not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "is built for the CPU alone. Install its CUDA build"
        raise InputError(f"num_gpus: torch {torch.__version__} {cause}")


def learning_device(num_gpus: float) -> torch.device:
    """On a GPU, torch sums the gradient of indexing in any order unless it is told not to."""
    if not num_gpus:
        return torch.device("cpu")
    refuse_without_cuda()
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # as cuBLAS asks, for the same purpose
    torch.use_deterministic_algorithms(True, warn_only=True)  # a user's operator may have no such version
    torch.backends.cudnn.allow_tf32 = False  # or cuDNN would round to 10 bits
    torch.cuda.init()  # from here on, `seeded_globals` seeds its generator too
    return torch.device("cuda")
