"""The archives in results/, and the commands behind them."""

import shlex
import shutil

import pandas as pd
import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from archive import SUFFIX, pack, unpack
from cases import DATA, ROOT
from rllib_novelty import read_run
from rllib_novelty.cli import app
from tables import PAGE, filled

BLOCKS = YAML().load(ROOT / "results/blocks.yaml")


@pytest.mark.parametrize(("rate", "solved_at"), [(0.9, 1000), (0.899999, None)])
def test_rounding_does_not_change_when_a_seed_is_solved(tmp_path, rate, solved_at):
    folder = shutil.copytree(DATA / "stored/format-1-grid/ppo.recurrent=false", tmp_path / "whole/trial")
    rows = pd.read_csv(folder / "metrics.csv").iloc[[0] * 6]
    rows.assign(env_steps=range(200, 1400, 200), success_rate=rate).to_csv(folder / "metrics.csv", index=False)
    pack(folder.parent, tmp_path / "packed")
    unpack(tmp_path / "packed", tmp_path / "unpacked")
    assert read_run(tmp_path / "unpacked/trial").solved_at == solved_at


@pytest.mark.parametrize("block", BLOCKS)
def test_a_blocks_command_is_accepted_and_its_archive_holds_every_trial(tmp_path, block):
    if packed := (ROOT / "results" / f"{block}{SUFFIX}").exists():
        unpack(ROOT / "results" / f"{block}{SUFFIX}", tmp_path)
    result = CliRunner().invoke(app, ["train", *shlex.split(BLOCKS[block]), "--out", str(tmp_path), "--dry-run"])
    assert result.exit_code == 0, result.output
    assert ("To run: 0." in result.output) == packed


def test_the_pages_tables_follow_from_the_archives():
    page = PAGE.read_text(encoding="utf-8")
    assert "<!-- table-1 -->" in page and page == filled(), "run results/tables.py, and then read the page's claims"
