"""Finds recipes, wherever the command runs."""

from pathlib import Path

from sgn_tf._util.errors import SgnError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the recipes inside the package; a checkout holds them beside it.
CONFIGS = next(
    path for path in (_PACKAGE / "configs", _PACKAGE.parent / "configs") if path.is_dir()
)


def find_config(name: str, *, shipped: bool = False, beside: Path | None = None) -> Path:
    """The file at that path, or else the shipped recipe of that name."""
    given = Path(name).expanduser()
    places = [] if shipped else [given, *([beside / given] if beside else [])]
    if given.parent in (Path(), Path("configs")):
        places.append(CONFIGS / given.with_suffix(given.suffix or ".gin").name)
    for path in places:
        if path.is_file():
            return path
    recipes = ", ".join(sorted(path.name for path in CONFIGS.glob("*.gin")))
    raise SgnError(f"No such recipe: {name}. The shipped ones are {recipes}.")
