"""Builds the manual as a site, and fails on a link to a page, a heading or a file that does not exist.

python docs/make_site.py [FOLDER]    # by default, site/
"""

import sys
import tempfile
from pathlib import Path

from sphinx.cmd.build import main

ROOT = Path(__file__).parents[1]


def build(source: Path, out: Path) -> int:
    """The pages are read from the whole repository, so that their links are the same as in the files."""
    with tempfile.TemporaryDirectory() as cache:
        options = ["--quiet", "--fail-on-warning", "--conf-dir", ROOT / "docs", "--doctree-dir", cache]
        return main([*map(str, options), str(source), str(out)])


if __name__ == "__main__":
    sys.exit(build(ROOT, Path(sys.argv[1]) if sys.argv[1:] else ROOT / "site"))
