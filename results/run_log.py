"""The logs of the scripts here, which have one line of JSON for each finished run."""

import json
from pathlib import Path
from typing import Any


def read_log(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()] if path.exists() else []


def add_to_log(path: Path, run: dict[str, Any]) -> None:
    with path.open("a", encoding="utf-8") as log:
        print(json.dumps(run), file=log)
