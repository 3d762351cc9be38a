from rllib_novelty.cli import app

app(prog_name="rllib-novelty")
