"""Checkpoints, plans and storage, without Ray."""

import errno
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cases import DATA, SMALL
from rllib_novelty import InputError, dry_run, read_run
from rllib_novelty.analysis.tables.summary import summarise
from rllib_novelty.runs.checkpoint import DamagedCheckpointError, pack, unpack
from rllib_novelty.runs.storage import open_storage
from stored_runs import opened, report, store

STATE = {"a": {"b": np.arange(6, dtype=np.float32).reshape(2, 3).T, "none": {}}, "flag": np.array([True]), "n": 3}


def test_a_checkpoint_round_trips():
    np.testing.assert_equal(unpack(pack(STATE)), STATE)


@given(place=st.integers(0, len(pack(STATE)) - 1), cut=st.booleans())
def test_any_flipped_bit_or_cut_is_noticed(place, cut):
    data = bytearray(pack(STATE))
    data[place] ^= 1
    with pytest.raises(DamagedCheckpointError):
        unpack(bytes(data[:place] if cut else data))


def test_a_damaged_newest_checkpoint_falls_back_with_a_warning(tmp_path, caplog):
    job, _, folder = opened(tmp_path)
    for iteration in (1, 2, 3):
        job.receive(report(iteration))
    assert sorted(path.name[11:19] for path in folder.glob("checkpoint-*")) == ["00000002", "00000003"]
    (folder / "checkpoint-00000003.safetensors").write_bytes(b"\0" * 100)
    with (folder / "metrics.csv").open("a") as file:
        file.write("800,4,0.")
    assert len(read_run(folder).metrics) == 3
    _, order, _ = opened(tmp_path)
    assert unpack(order.checkpoint)["batches"] == 2 and "00000003.safetensors is damaged" in caplog.text
    assert read_run(folder).metrics["env_steps"].tolist() == [200, 400]


def test_missing_rows_fail_the_trial_and_cost_it_no_checkpoint(tmp_path):
    job, _, folder = opened(tmp_path)
    job.receive(report(1))
    (folder / "metrics.csv").unlink()
    job, order, _ = opened(tmp_path)
    assert order is None and "lacks rows" in job.error and list(folder.glob("*.safetensors"))


def test_a_full_disk_fails_the_trial_and_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    job, _, folder = opened(tmp_path)
    job.receive(report(1))
    fsync = os.fsync

    def full(descriptor):
        if (folder / ".partial").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        job.receive(report(2))
    assert job.status == "failed" and "No space left on device" in job.error
    assert unpack(opened(tmp_path)[1].checkpoint)["batches"] == 1


def test_a_lost_trial_goes_on_from_its_last_report_until_it_is_lost_too_often(tmp_path):
    job, _, folder = opened(tmp_path, checkpoint_seconds=1000)
    for iteration in range(1, 6):
        job.receive(report(iteration))
        job.lose("gone")
        assert job.status == "waiting" and unpack(job.assignment().checkpoint)["batches"] == iteration
    for _ in range(3):
        job.lose("gone")
    assert (read_run(folder).status, read_run(folder).error) == (
        "failed",
        "lost 4 times in a row. The last time: gone",
    )


def test_more_steps_or_grid_values_add_only_what_is_missing(tmp_path):
    def states(**arguments):
        return {trial.name: trial.state for trial in dry_run(SMALL, out=tmp_path, **arguments)}

    store(tmp_path, grid={"seed": [0, 1]})
    assert states(grid={"seed": [1, 2]}) == {"seed=1": "finished", "seed=2": "new"}
    assert states(overrides={"steps": 4e7, "num_env_runners": 2}) == {"seed=0": "resume"}
    assert states(grid={"scheme": ["hybrid", "none"]}) == {"seed=0": "finished", "scheme=none,seed=0": "new"}


@pytest.mark.parametrize(("key", "value"), [("ppo.lr", 0.1), ("scheme", "none"), ("env", "grid/pass")])
def test_a_conflict_is_refused_by_its_key_also_for_a_new_seed(tmp_path, key, value):
    store(tmp_path, grid={"seed": [0]})
    with pytest.raises(InputError, match=f"^{key} is {value}"):
        dry_run(SMALL, overrides={key: value}, grid={"seed": [1]}, out=tmp_path)


def test_a_map_may_move_but_not_change(tmp_path):
    text, moved, out = (DATA / "small.yaml").read_text(), tmp_path / "moved.yaml", tmp_path / "out"
    store(out)
    moved.write_text("# A new comment.\n" + text)
    assert dry_run(SMALL | {"env": moved}, out=out)[0].state == "finished"
    moved.write_text(text.replace("40", "41"))
    with pytest.raises(InputError, match=r"^env"):
        dry_run(SMALL | {"env": moved}, out=out)


def test_other_peoples_files_and_newer_formats_are_left_alone(tmp_path):
    folder = tmp_path / "scheme=hybrid,seed=0"
    folder.mkdir()
    (folder / "metrics.csv").write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        dry_run(SMALL, out=tmp_path)
    (folder / "run.json").write_text('{"format": 6}')
    with pytest.raises(InputError, match="newer rllib-novelty"):
        dry_run(SMALL, out=tmp_path)


@pytest.mark.parametrize("prefix", ["", "fsspec+memory://"])
def test_a_second_writer_is_refused_until_the_first_is_done(tmp_path, prefix):
    with open_storage(f"{prefix}{tmp_path}") as first, open_storage(f"{prefix}{tmp_path}") as second:
        with first.locked(), pytest.raises(InputError, match="another `train`"), second.locked():
            pass
        with second.locked():
            pass


def test_solved_needs_five_in_a_row_and_the_table_keeps_unsolved_seeds(tmp_path):
    store(tmp_path, grid={"seed": [0]}, successes=[1, 1, 1, 1, 0.89, 0.9, 1, 1, 1, 1, 0.5])
    store(tmp_path, grid={"seed": [1]}, successes=[1, 1, 0.5, 1, 1, 1, 0, 0, 0, 0, 0.5])
    (row,) = summarise([read_run(tmp_path / f"seed={seed}") for seed in (0, 1)]).to_dict("records")
    assert (row["seeds"], row["solved"], row["solved_at"]) == (2, 1, [2000, None])
    assert row["final_return"] == pytest.approx((90 + 10) / 2)
