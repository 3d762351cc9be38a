"""A user's Tune callbacks, each on a thread of its own, so that none can end a study or hold it up."""

import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from ray import tune

HOOKS = "setup", *(name for name in vars(tune.Callback) if name.startswith("on_"))
FREQUENT = "on_trial_result", "on_step_begin", "on_step_end"  # of these, a logger that is behind gets only some
PATIENCE = 10.0  # seconds that such a call may wait for its turn
LONGEST_CALL = 60.0  # seconds that a study's end waits for one

log = logging.getLogger(__name__)


class Call(NamedTuple):
    hook: str
    arguments: dict[str, Any]
    made_at: float

    @property
    def subject(self) -> tuple[str, Any]:
        return self.hook, self.arguments.get("trial")


class Logger:
    def __init__(self, callback: tune.Callback) -> None:
        self._callback, self._calls = callback, SimpleQueue[Call | None]()
        self._made, self._taken = Counter[tuple](), Counter[tuple]()  # calls, by their subject
        self._has_warned, self._last_progress = False, time.monotonic()
        self._is_wandb = any(kind.__name__ == "WandbLoggerCallback" for kind in type(callback).__mro__)
        if self._is_wandb:  # it would write to Tune's folder for the trial, which is temporary here
            callback.kwargs.setdefault("dir", os.environ.get("WANDB_DIR") or str(Path.cwd()))
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def send(self, hook: str, **arguments: Any) -> None:
        if "result" in arguments:
            result = arguments["result"] = dict(arguments["result"])
            if self._is_wandb and "timesteps_total" in result:  # it takes this key for its step
                result["training_iteration"] = result["timesteps_total"]
        call = Call(hook, arguments, time.monotonic())
        self._made[call.subject] += 1
        self._calls.put(call)

    def _work(self) -> None:
        while call := self._calls.get():
            self._taken[call.subject] += 1
            is_newest = self._taken[call.subject] == self._made[call.subject]
            if call.hook in FREQUENT and not is_newest and time.monotonic() - call.made_at > PATIENCE:
                if "result" in call.arguments:
                    self._warn("cannot keep up, and gets only some of the rows")
                continue
            try:
                getattr(self._callback, call.hook)(**call.arguments)
            except Exception as error:
                self._warn(f"failed with {type(error).__name__}: {error}")
            self._last_progress = time.monotonic()

    def _warn(self, what: str) -> None:
        if not self._has_warned:
            log.warning(
                "%s %s. The study continues, and its run folders are whole.", type(self._callback).__name__, what
            )
        self._has_warned = True

    def finish(self, patience: float) -> None:
        self._calls.put(None)
        self._last_progress = time.monotonic()
        while self._thread.is_alive():
            if time.monotonic() - self._last_progress > patience:
                self._warn(f"has not answered for {patience:g} seconds, and is left behind")
                return
            self._thread.join(0.1)


class Loggers(tune.Callback):
    """Passes on all that Tune tells it."""

    def __init__(self, callbacks: Sequence[tune.Callback]) -> None:
        self._loggers = [Logger(callback) for callback in callbacks]
        self._open: dict[Any, dict[str, Any]] = {}  # by trial, what it was started with
        for hook in HOOKS:
            setattr(self, hook, lambda hook=hook, **arguments: self._send(hook, arguments))

    def _send(self, hook: str, arguments: dict[str, Any]) -> None:
        if hook == "on_trial_start":
            self._open[arguments["trial"]] = arguments
        elif hook in ("on_trial_complete", "on_trial_error"):
            self._open.pop(arguments["trial"], None)
        for logger in list(self._loggers):
            logger.send(hook, **arguments)

    def finish(self, patience: float | None = None) -> None:
        """Tune does not tell of the trials that a signal has stopped, and their runs would stay open."""
        for arguments in list(self._open.values()):
            self._send("on_trial_error", arguments)
        while self._loggers:
            self._loggers.pop().finish(patience or LONGEST_CALL)

    # Tune copies and pickles its callbacks, for a `Tuner.restore` that is never used.

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def __deepcopy__(self, memo: dict) -> Loggers:
        return self
