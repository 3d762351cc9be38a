"""The manual's code and commands, as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import keys
import make_site
import rllib_novelty
from cases import ROOT
from rllib_novelty.cli import app, printing

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands_in(page):
    lines = "".join(blocks(page, "bash")).splitlines()
    found = (re.match(r"(?:\./run )?rllib-novelty (.*)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in found if match]


def with_its_files(page, folder, monkeypatch):
    """In a folder with the examples, and with the files that the page says to save."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    monkeypatch.chdir(folder)
    for name, content in re.findall(
        r"as `(\S+)`:\n\n```\w+\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL
    ):
        Path(name).write_text(content, encoding="utf-8")


def succeeds(arguments):
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, f"{arguments}: {result.output}"
    return result.output


def test_the_table_of_keys_follows_from_the_schema():
    assert keys.PAGE.read_text(encoding="utf-8") == keys.page(), "run docs/keys.py"


def test_every_page_public_name_and_flag_is_listed():
    index, api, flags = (
        (ROOT / "docs" / name).read_text() for name in ("README.md", "reference/python.md", "reference/commands.md")
    )
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT / 'docs')})" not in index] == [
        ROOT / "docs/README.md"
    ]
    assert [name for name in rllib_novelty.__all__ if f"`{name}" not in api] == []
    options = {
        option
        for command in get_command(app).commands.values()
        for param in command.params
        for option in param.opts
    }
    assert {option for option in options if option.startswith("--") and f"`{option}" not in flags} == {"--report"}


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(page)], ids=lambda page: page.stem)
def test_its_studies_are_accepted_and_its_checks_pass(page, tmp_path, monkeypatch):
    with_its_files(page, tmp_path, monkeypatch)
    monkeypatch.setattr(printing, "cost", lambda trials: None)
    for arguments in commands_in(page):
        if arguments[0] in ("check", "list"):
            assert "problem" not in succeeds(arguments).split()
        elif arguments[0] == "train" and not arguments[1].startswith("runs/"):
            assert "To run: 0." not in succeeds([*arguments, "--dry-run"])


def test_the_guides_own_learner_trains(tmp_path, monkeypatch):
    with_its_files(ROOT / "docs/guides/own-learner.md", tmp_path, monkeypatch)
    settings = {"env": "smac-sim/3m", "scheme": "none", "replay.batch_episodes": 4, "replay.episodes_per_update": 1}
    algorithm = rllib_novelty.build_algorithm(settings | {"learner": "belief.py:Belief", "ppo.num_envs": 8})
    first, second = (algorithm.train()["figures"]["agent_0/learner_belief_error"] for _ in range(2))
    assert second < first / 2


def test_the_example_of_an_algorithm(capsys):
    exec(blocks(ROOT / "docs/guides/rllib.md", "python")[0], {})
    assert "'env_steps': 38400" in capsys.readouterr().out


def test_the_python_page(local_ray, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks(ROOT / "docs/reference/python.md", "python")), names := {})
    assert Path("runs/mine/report/report.html").exists() and len(names["rewards"]) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "link", ["docs/gone.md", "CHANGELOG.md#gone", "examples/gone.py", "CHANGELOG.md#changelog"]
)
def test_the_site_fails_on_a_broken_link(tmp_path, link):
    (source := tmp_path / "source").joinpath("docs").mkdir(parents=True)
    (source / "README.md").write_text(f"# Front\n\n[A link]({link})\n")
    (source / "docs/README.md").write_text("# Manual\n\n## All\n\n- [Changes](../CHANGELOG.md)\n")
    (source / "CHANGELOG.md").write_text("# Changelog\n")
    assert (make_site.build(source, tmp_path / "site") == 0) == link.endswith("changelog")
