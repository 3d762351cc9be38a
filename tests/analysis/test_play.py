"""`play` and `load_policy`, on checkpoints that a real Algorithm saved."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from cases import KITCHEN, ROOT, SMALL, chances_of
from novelty_envs import parallel_env
from rllib_novelty import InputError, dry_run, load_policy, play
from rllib_novelty.experiments.job import Job
from rllib_novelty.experiments.mailbox import Report
from rllib_novelty.runs.checkpoint import pack
from rllib_novelty.runs.folder import Storage


@pytest.fixture
def trained(build, tmp_path):
    def trained(iterations, **settings):
        algorithm = build(**settings)
        rows = [algorithm.train()["figures"] for _ in range(iterations)]
        job = Job(dry_run(SMALL | settings, out=tmp_path)[0], Storage(tmp_path), 0)
        job.assignment()
        job.receive(Report(rows, pack(algorithm.get_state()), finished=True))
        return algorithm, tmp_path / job.name

    return trained


@pytest.mark.parametrize(
    "settings", [KITCHEN, {"env": "smac-sim/3m"}, {"env": "grid/pass", "ppo.recurrent": True}], ids=str
)
def test_a_loaded_policy_is_the_learners_and_a_gif_shows_an_episode(trained, tmp_path, settings):
    algorithm, folder = trained(8, **settings | {"env_config.max_steps": 25, "ppo.lr": 0.01})
    batch, policy = algorithm.sample(), load_policy(folder)
    steps, expected = batch["steps"][1], batch["log_probs"][1, :, 0]
    rows = steps.observations[steps.before[:, 0]]
    chances = chances_of(policy, 1, rows)[np.arange(len(rows)), steps.actions[:, 0]]
    np.testing.assert_allclose(chances, np.exp(expected), atol=1e-4)

    played = play(folder, episodes=2, gif=tmp_path / "replay.gif")
    assert len(played) == 2 and played.equals(play(folder, episodes=2))
    with Image.open(tmp_path / "replay.gif") as gif:
        assert 5 < gif.n_frames <= played["length"][0] + 1


@pytest.mark.learning
def test_a_trained_team_wins_sampled_greedy_from_python_and_without_ray(trained):
    _, folder = trained(80, env="grid/maze", **{"ppo.num_envs": 128, "ppo.rollout_length": 300, "ppo.epochs": 10})
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    sampled, greedy = play(folder, episodes=20), play(folder, episodes=3, greedy=True)
    assert sampled["success"].mean() > 0.8 and sampled["length"].nunique() > 1 and greedy["length"].nunique() == 1
    assert (sampled["return"] == 100 * sampled["success"]).all()

    env, policy, length = parallel_env("grid/maze"), load_policy(folder), 0
    seen, infos = env.reset()
    while env.agents:
        (seen, *_, infos), length = env.step(policy.act(seen, infos, greedy=True)), length + 1
    assert length == greedy["length"][0]

    code = "import sys; sys.modules['ray'] = None; from rllib_novelty.cli import app; app()"
    output = subprocess.check_output([sys.executable, "-c", code, "play", folder, "--episodes", "20"], text=True)
    assert f"Succeeded in {sampled['success'].sum()} of 20 episodes." in output
    assert before == {path.name: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match="Name one of those in it"):
        play(folder.parent)


def test_a_policy_plays_a_changed_task_that_it_fits(trained):
    _, folder = trained(1, env="lbforaging:Foraging-5x5-2p-1f-coop-v3")
    for changes in (
        {"env_config.max_episode_steps": 3},
        {"env_config": {"max_episode_steps": 3, "backend": "package"}},
    ):
        assert play(folder, overrides=changes, episodes=3)["length"].max() == 3
    assert play(folder, overrides={"env": "lbforaging:Foraging-9x9-2p-1f-v3"})["length"].max() == 50
    with pytest.raises(InputError, match="trained for 2 agents, and this task has 3"):
        play(folder, overrides={"env_config.players": 3})
    with pytest.raises(InputError, match=r"--set ppo\.lr: only"):
        play(folder, overrides={"ppo.lr": 1})


@pytest.mark.parametrize(
    ("source", "name"), [("examples/own_env.py", "gone.py:Ladders"), ("tests/data/small.yaml", "gone.yaml")]
)
def test_a_stored_task_is_changed_though_its_file_is_gone(trained, tmp_path, source, name):
    copy = shutil.copy(ROOT / source, tmp_path / name.partition(":")[0])
    _, folder = trained(1, env=str(tmp_path / name))
    copy.unlink()
    assert set(play(folder, overrides={"env_config.max_steps": 4}, trust_code=True)["length"]) == {4}
