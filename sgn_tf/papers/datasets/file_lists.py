"""Text files that list images, one a line. They can run to millions, so few images are checked."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from sgn_tf._util.errors import SgnError, require
from sgn_tf.data.dataset import Examples, Label
from sgn_tf.kinds.images.inputs import ImageFiles

_SPOT_CHECKS = 32


def find_lists(
    data: str | None, names: Sequence[str], subfolder: str, advice: str
) -> tuple[Path, Mapping[str, Path]]:
    """The dataset's root and each named file, which lies in `subfolder` or in the root."""
    if data is None:
        raise SgnError(advice)
    root = Path(data).expanduser().absolute()
    require(root.is_dir(), f"There is no folder {data}. {advice}")
    found = {name: path for name in names if (path := find_list(root, subfolder, name))}
    missing = [name for name in names if name not in found]
    require(not missing, f"{data} lacks {', '.join(missing)}. {advice}")
    return root, found


def find_list(root: Path, subfolder: str, name: str) -> Path | None:
    return next((path for path in (root / subfolder / name, root / name) if path.is_file()), None)


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """The number, from 1, and the text of each line that is not blank."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if text := line.strip():
                    yield number, text
    except OSError as error:
        raise SgnError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise SgnError(f"{path} is not UTF-8 text. Use the file as it was published.") from error


def labelled_paths(path: Path) -> tuple[list[str], np.ndarray]:
    """The two columns of a file of "path label" lines."""
    paths, codes = [], []
    for number, text in lines(path):
        fields = text.rsplit(None, 1)
        if len(fields) != 2 or not fields[1].isdecimal() or len(fields[1]) > 9:
            raise SgnError(
                f"Line {number} of {path} should hold an image's path, a space and its class "
                f"number, but reads {text[:80]!r}."
            )
        paths.append(fields[0])
        codes.append(int(fields[1]))
    return paths, np.array(codes, np.int64)


def listed_examples(
    listing: Path,
    root: Path,
    paths: Sequence[str],
    codes: np.ndarray,
    class_names: Sequence[Label],
    first_row: int = 0,
) -> Examples:
    """The images under `root` whose class number is that of one of `class_names`."""
    kept = np.flatnonzero(codes < len(class_names))
    require(len(kept), f"{listing} lists no image of the classes 0 to {len(class_names) - 1}.")
    relative = np.array(paths, object)[kept]
    for position in np.unique(np.linspace(0, len(kept) - 1, _SPOT_CHECKS).astype(int)):
        require(
            (root / relative[position]).is_file(),
            f"{listing} lists an image that is missing: {root / relative[position]}. "
            f"Unpack all the image archives into {root}.",
        )
    return Examples(
        inputs=ImageFiles(root, relative, np.zeros(len(kept), bool)),
        labels=np.array(class_names, object)[codes[kept]],
        rows=kept + first_row,
        ids=relative,
    )
