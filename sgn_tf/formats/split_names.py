"""The names that people give to the folders, files and sheets of a split."""

import re
from typing import NamedTuple

TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")

_WORDS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev", "eval"], VALIDATION),
    **dict.fromkeys(["test", "testing", "holdout"], TEST),
}
_FILLERS = "(?:data)?sets?|data|images?|imgs?|files|split"
_FIRST_RELEASE = re.compile(r"(train(ing)?|val(id(ation)?)?|test(ing)?)([-_ ]?(set|data|images))?")


class SplitName(NamedTuple):
    split: str
    rest: str  # the other words, such as "seg" in seg_train or "tube" in test_tube


def split_name(name: str) -> SplitName | None:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    words = [re.sub(rf"(?:{_FILLERS})$", "", word) for word in re.findall(r"[^\W\d_]+", spaced)]
    if len(splits := {_WORDS[word] for word in words if word in _WORDS}) != 1:
        return None
    return SplitName(splits.pop(), " ".join(w for w in words if w and w not in _WORDS))


def split_of(name: str) -> str | None:
    found = split_name(name)
    return found.split if found else None


def is_plain_split(name: str) -> bool:
    """Whether `name` says nothing but its split."""
    return bool(_FIRST_RELEASE.fullmatch(name.lower()))
