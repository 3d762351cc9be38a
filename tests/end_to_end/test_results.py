"""The archives in results/, and the commands behind them."""

import json
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from archive import SUFFIX, pack, unpack, unpacked
from cases import DATA, ROOT
from hard_tables import lead_interval
from redraw import reports
from rllib_novelty import read_run
from rllib_novelty.cli import app
from tables import filled

pytestmark = pytest.mark.slow

BLOCKS = YAML().load(ROOT / "results/blocks.yaml")


@pytest.fixture(scope="module")
def root():
    with unpacked() as folder:
        yield folder


@pytest.mark.parametrize(("rate", "solved_at"), [(0.9, 1000), (0.899999, None)])
def test_rounding_does_not_change_when_a_seed_is_solved(tmp_path, rate, solved_at):
    folder = shutil.copytree(DATA / "stored/format-1-grid/ppo.recurrent=false", tmp_path / "whole/trial")
    rows = pd.read_csv(folder / "metrics.csv").iloc[[0] * 6]
    rows.assign(env_steps=range(200, 1400, 200), success_rate=rate).to_csv(folder / "metrics.csv", index=False)
    record = json.loads((folder / "run.json").read_text())
    record["config"]["steps"] = 1200
    (folder / "run.json").write_text(json.dumps(record))
    pack(folder.parent, tmp_path / "packed")
    unpack(tmp_path / "packed", tmp_path / "unpacked")
    assert read_run(tmp_path / "unpacked/trial").solved_at == solved_at


@pytest.mark.parametrize("block", BLOCKS)
def test_a_blocks_command_is_accepted_and_its_archive_holds_every_trial(root, tmp_path, monkeypatch, block):
    monkeypatch.setattr("rllib_novelty.cli.printing.cost", lambda trials: None)  # which would train, to time them
    out = root / block if (packed := (ROOT / "results" / f"{block}{SUFFIX}").exists()) else tmp_path
    result = CliRunner().invoke(app, ["train", *shlex.split(BLOCKS[block]), "--out", str(out), "--dry-run"])
    assert result.exit_code == 0, result.output
    assert ("To run: 0." in result.output) == packed


def test_the_pages_tables_follow_from_the_archives(root):
    for page, text in filled(root).items():
        assert "<!-- end -->" in text
        assert page.read_text(encoding="utf-8") == text, "run results/tables.py, and then read the page's claims"


def test_a_figure_takes_its_runs_from_any_block_and_a_control_stands_alone(root):
    drawn = reports(root)
    blocks = {name: {run.folder.parent.name for run in runs} for name, runs in drawn.items()}
    assert blocks["figure-9"] == {"table-1-narrow-corridor-local"} and len(drawn["figure-9"]) == 2 * 7
    assert blocks["figure-5"] > {"figure-5-maze", "table-1-pass-local", "table-1-small-coor-local"}
    assert {name for name in blocks if "control-80M" in blocks[name]} == {"control-80M"}
    assert "table-1-pass-sum" in blocks["figure-10"] and "table-1-pass-sum" not in blocks
    assert set().union(*blocks.values()) == {folder.name for folder in root.iterdir()}


def test_the_headlines_interval_pairs_the_tasks_and_is_not_certain_of_single_seeds():
    other = np.linspace(0, 0.5, 8)[:, None]  # eight tasks, with one seed each
    np.testing.assert_allclose(lead_interval(other + 0.25, other), [0.25, 0.25])

    # Ahead on one task of two: a quarter of the draws have only that one, and a quarter only the other.
    np.testing.assert_allclose(lead_interval(np.array([[1.0], [0.0]]), np.zeros((2, 1))), [0, 1])

    # Likewise for the two seeds of one task.
    np.testing.assert_allclose(lead_interval(np.array([[1.0, 0.0]]), np.zeros((1, 2))), [0, 1])
