"""Trains the blocks of blocks.yaml that have no archive here, and packs each as it finishes.

    python results/run.py [--out FOLDER] [BLOCK...]

The whole run folders stay in FOLDER, so the same command resumes after an interruption.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from archive import HERE, SUFFIX, pack

BLOCKS: dict[str, str] = YAML().load(HERE / "blocks.yaml")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("blocks", nargs="*", metavar="BLOCK", help="all of them if none is named")
    parser.add_argument("--out", type=Path, default=Path("runs/blocks"), metavar="FOLDER")
    asked = parser.parse_args()
    if unknown := [block for block in asked.blocks if block not in BLOCKS]:
        parser.error(f"blocks.yaml has no {unknown[0]}")
    for block in asked.blocks or BLOCKS:
        if not (archive := HERE / f"{block}{SUFFIX}").exists():
            train = [sys.executable, "-m", "rllib_novelty", "train", *shlex.split(BLOCKS[block])]
            if code := subprocess.call([*train, "--out", asked.out / block, "--no-report"]):
                sys.exit(code)
            pack(asked.out / block, archive)
