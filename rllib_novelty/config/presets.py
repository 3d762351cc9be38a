"""The experiments that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


def preset_files() -> dict[str, Path]:
    """`tuned_configs` lies inside the package in a wheel, and beside it in a clone."""
    folder = next(path for base in (_PACKAGE, _PACKAGE.parent) if (path := base / "tuned_configs").is_dir())
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def presets() -> dict[str, str]:
    """Each preset's name, and what it runs."""
    return {
        name: path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
        for name, path in preset_files().items()
    }
