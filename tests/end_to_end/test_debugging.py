"""`print`, `breakpoint()` and tracebacks in a user's class: in a worker, and with `debug`."""

import sys

import pytest

import own_learners
from cases import SMALL
from rllib_novelty import TrainingError, read_run, train

OWN = SMALL | {"learner": f"{own_learners.__file__}:Printing", "steps": 600, "evaluation.episodes": 2}


def test_with_debug_a_breakpoint_stops_in_the_users_code_and_an_error_is_raised_as_it_is(
    tmp_path, monkeypatch, capsys
):
    seen = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: seen.append(sys._getframe(1).f_locals["batch"]["env_steps"]))
    (run,) = train(
        OWN | {"estimator_config.then": "stop", "num_env_runners": 2}, out=tmp_path / "a", debug=True
    ).runs
    assert (
        seen == [200]
        and "step 400" in capsys.readouterr().out
        and len(run.metrics) == 3
        and run.status == "finished"
    )

    with pytest.raises(ZeroDivisionError, match="on purpose") as raised:
        train(OWN | {"estimator_config.then": "fail"}, out=tmp_path / "b", debug=True, checkpoint_seconds=0)
    assert raised.traceback[-1].name == "update"
    (run,) = map(read_run, (tmp_path / "b").glob("*/"))
    assert (run.status, len(run.metrics)) == ("interrupted", 1)


def test_what_a_worker_and_its_runner_print_is_kept_without_secrets(tmp_path, local_ray, caplog):
    settings = OWN | {"estimator_config": {"then": "stop", "api_key": "hunter2hunter2"}, "num_env_runners": 1}
    with pytest.raises(TrainingError, match=r"breakpoint\(\) cannot stop in a worker\. Add --debug"):
        train(settings, out=tmp_path, progress=False)
    (log,) = tmp_path.glob("*/output.log")
    lines = log.read_text().splitlines()
    assert [line.partition(" with")[0] for line in lines] == ["from the sampler", "step 0", "step 200"]
    assert "hunter2" not in log.read_text()
    assert "prints: from the sampler" in caplog.text
