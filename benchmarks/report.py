"""The report's time on 200 runs of 1,000 iterations: 20 groups of 10 seeds, with every figure.

    python benchmarks/report.py

One real run on Pass is copied under 200 different settings. Exits with 1 if the report takes over a minute.
"""

import json
import shutil
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import rllib_novelty
from rllib_novelty.config.schema import SCHEMES

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"env": "grid/pass", "steps": 1000 * 38_400}
        (run,) = rllib_novelty.train(settings, out=Path(scratch, "real"), progress=False).runs
        record = json.loads((run.folder / "run.json").read_text())
        for number, (scheme, coef, seed) in enumerate(product(SCHEMES, (0.1, 1, 3, 10), range(10))):
            ignore = shutil.ignore_patterns("checkpoint-*", "events.*")
            copy = shutil.copytree(run.folder, Path(scratch, "copies", str(number)), ignore=ignore)
            record["config"] |= {"scheme": scheme, "seed": seed}
            record["config"]["novelty"]["coef"] = coef
            (copy / "run.json").write_text(json.dumps(record))
        start = time.perf_counter()
        rllib_novelty.report(Path(scratch, "copies"))
        spent = time.perf_counter() - start
    print(f"{number + 1} runs of {len(run.metrics):,} iterations: {spent:.0f} s, target 60")
    sys.exit(spent > 60)
