"""Follows docs/guides/tutorial.md in the working directory, with whichever `rllib-novelty` is on the PATH."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd

PAGE = (Path(__file__).parents[2] / "docs/guides/tutorial.md").read_text(encoding="utf-8")
PAPER = r"\documentclass{article}\begin{document}\input{runs/study/report/tables/overview.tex}\end{document}"

if __name__ == "__main__":
    for name, content in re.findall(r"as `(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(content, encoding="utf-8")
    commands = "".join(re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL))
    subprocess.run(["bash", "-ec", commands], check=True)

    report = Path("runs/study/report")
    assert (report / "figures/return.pdf").read_bytes().startswith(b"%PDF")
    assert len(list(report.parent.glob("*/run.json"))) == 2 * 2 * 3
    results = pd.read_csv(report / "tables/results.csv", index_col=["task", "variant"], dtype=str)
    solved = results.loc["Lanes", "solved"].to_dict()
    assert solved == {"Staleness (ours)": "3", "No bonus": "0"}, solved
    assert "Staleness (ours) is ahead of No bonus." in (report / "report.html").read_text()
    if shutil.which("pdflatex"):
        Path("paper.tex").write_text(PAPER)
        subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, stdout=subprocess.DEVNULL)
        print("The table compiles.")
