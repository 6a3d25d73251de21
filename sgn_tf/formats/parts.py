"""Which files of a folder are the parts of one table, as far as their names tell."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from sgn_tf.formats.split_names import VALIDATION, is_plain_split, split_of

# Files that label the images beside them: Roboflow's, and those of Hugging Face's image folders.
LISTS = ("_classes.csv", "metadata.jsonl", "metadata.csv", "metadata.parquet")

# Of one table that is saved in several formats, the first of these is read.
_KINDS = (
    "parquet",
    "pq",
    "jsonl",
    "ndjson",
    "manifest",
    "json",
    "csv",
    "tsv",
    "tab",
    "xlsx",
    "txt",
    "arff",
)
_TABLE = re.compile(rf"(?i)(.+)\.({'|'.join(_KINDS)})(\.gz)?")
_SPLIT_SUFFIX = re.compile(r"(?i).+\.(train|valid|dev|test)")  # as for fastText and LIBSVM
_NO_DATA = re.compile(
    r"(?i)(_|~\$|readme|licen[cs]e|sample.?submission|dataset_(infos?|dict)\.|state\.json).*"
    r"|.*(decisions.*\.csv|\.md|\.py|\.ipynb|\.crc|\.ya?ml)"
)
_OF_A_RUN = ("run.json", "search.json", "skipped.csv")


class Contents(NamedTuple):
    lists: list[str]  # the outermost of `LISTS`
    tables: list[str]  # none beside class folders
    examples: list[str]  # all other files, such as images and texts


def contents_of(paths: Sequence[str]) -> Contents:
    """`paths` are all of a folder's files. Runs that were written into it do not count."""
    places = [path.rpartition("/")[::2] for path in paths]
    runs = tuple({f"{folder}/" for folder, name in places if folder and name in _OF_A_RUN})
    lists: dict[str, str] = {}
    tables: dict[str, list[tuple[int, str]]] = {}
    examples = []
    for path, (folder, name) in zip(paths, places, strict=True):
        if name in LISTS:
            lists[folder] = min(lists.get(folder, name), name, key=LISTS.index)
        elif path.startswith(runs) or _NO_DATA.fullmatch(name):
            continue
        elif _SPLIT_SUFFIX.fullmatch(name):
            tables[path] = [(0, path)]
        elif (found := _TABLE.fullmatch(path)) and _is_table(found[1], found[2].lower()):
            tables.setdefault(found[1], []).append((_KINDS.index(found[2].lower()), path))
        else:
            examples.append(path)
    folders = {path.rpartition("/")[0] for path in examples} - {""}
    outermost = [folder for folder in lists if not lists.keys() & _around(folder)]
    if not all(lists.keys() & {folder, *_around(folder)} for folder in folders):
        outermost = [folder for folder in outermost if split_of(folder.rpartition("/")[2])]
    classes = {tuple(p for p in folder.split("/") if not is_plain_split(p)) for folder in folders}
    has_classes = len(classes) > 1 and len(examples) >= len(tables)
    return Contents(
        [f"{folder}/{lists[folder]}".lstrip("/") for folder in outermost],
        [] if has_classes else [min(forms)[1] for forms in tables.values()],
        examples,
    )


def split_in(path: str) -> str | None:
    """The innermost name that says one, so that tweet_eval/train.csv is for training."""
    for name in reversed([name for name in path.split("/") if "=" not in name]):
        if split := split_of(name) or split_of(re.sub("(?i)eval", "", name)):
            return split
        if name.lower().startswith("evaluation"):
            return VALIDATION
    return None


def annotator_in(path: str) -> str:
    """The path without its split: ann for ann/train.csv, train/ann.csv and ann_train.csv."""
    stem = path.removesuffix(".gz").rpartition(".")[0] or path
    words = re.split(r"([\W_]+|(?<=[a-z])(?=[A-Z]))", stem)
    kept = [word for word in words if "=" in stem or not split_of(word)]
    return "".join(kept).strip("/_-. ") or stem


def partitions_in(path: str) -> dict[str, str]:
    """The columns that Spark and Arrow keep in the names of folders, such as year=2024."""
    pairs = (map(unquote, name.split("=", 1)) for name in path.split("/")[:-1] if "=" in name)
    return {name: "" if v == "__HIVE_DEFAULT_PARTITION__" else v for name, v in pairs}


def table_name(path: str) -> str:
    """What the shards and partitions of one table share. In sst2_train, 2 numbers no shard."""
    *folders, name = (name for name in path.split("/") if "=" not in name)
    stem = name.partition(".")[0]
    stem = re.sub(r"(?i)([-_ ]\d+([-_][0-9a-f]+|-of)*(?![a-z]).*|\d+|^[-0-9a-f]{8,})$", "", stem)
    return "/".join([*folders, stem])


def _is_table(stem: str, kind: str) -> bool:
    return kind != "txt" or ("/" not in stem and (is_plain_split(stem) or stem == "dev"))


def _around(folder: str) -> set[str]:
    return {str(outer).removeprefix(".") for outer in PurePosixPath(folder).parents}
