"""Draws a report for each archive here. Needs no Ray:  python results/redraw.py [--out FOLDER]"""

import argparse
from pathlib import Path

from archive import unpacked
from rllib_novelty import report

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/redrawn"), metavar="FOLDER")
    out = parser.parse_args().out
    for block, folder in unpacked():
        print(report(folder, out=out / block))
