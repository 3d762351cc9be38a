"""Logits under action masks, in NumPy and in torch."""

import numpy as np
import torch

MASKED = np.float32(-1e9)  # as a logit: its probability is exactly 0, and `p * log p` stays finite


def masked_logits(logits: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    """Both are [..., action], but `masks` has no columns where a task has none."""
    return logits.masked_fill(masks == 0, float(MASKED)) if masks.numel() else logits


def log_softmax(logits: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Of the same two as arrays [row, action]. It is returned as [action, row], along which NumPy vectorises."""
    shifted = np.ascontiguousarray((np.where(masks, logits, MASKED) if masks.size else logits).T)
    shifted = shifted - shifted.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))
