"""Integer arrays from a pickled dictionary, read without unpickling it.

Unpickling runs whatever the file says. Here its opcodes only build an inert description: a
function in the file stays a name, and a call stays a record of that name and its arguments.
"""

import io
import pickletools
import re
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sgn_tf._util.errors import SgnError, require

MOST_BYTES = 16_000_000  # CIFAR-10N's six label sets take 2.4 million

_TORCH_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_ARRAY_NAMES = re.compile(
    r"numpy\._?core\.multiarray (_reconstruct|scalar)|numpy (ndarray|dtype)|_codecs encode"
    r"|(__builtin__|builtins) bytes"
)
_LITERALS = re.compile(r"(SHORT_)?BIN(UNICODE|BYTES|STRING)8?|BININT[12]?|INT|LONG1?|BINFLOAT")
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}


@dataclass
class _Call:
    name: str
    arguments: tuple[Any, ...]
    state: Any = None


def read_integer_arrays(path: Path, names: Collection[str]) -> dict[str, np.ndarray]:
    """Those of `names` that a dictionary saved by `torch.save` or `numpy.save` holds."""
    try:
        require(path.stat().st_size <= MOST_BYTES, f"it is larger than {MOST_BYTES:,} bytes")
        entries = _dictionary(path.read_bytes())
        return {name: _integers(entries[name]) for name in entries if name in names}
    except OSError as error:
        raise SgnError(f"Cannot read {path}: {error.strerror or error}.") from error
    except SgnError as error:
        raise SgnError(f"{path} is not a file of labels: {error}.") from error
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        EOFError,
        RuntimeError,  # zipfile, on flags that it does not support
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise SgnError(
            f"{path} is damaged, or is not a dictionary of integer arrays saved by torch.save or "
            "numpy.save. Download the file itself again, not the web page that shows it."
        ) from error


def _dictionary(contents: bytes) -> dict[str, Any]:
    stream = io.BytesIO(contents)
    if contents.startswith(np.lib.format.MAGIC_PREFIX):
        version = np.lib.format.read_magic(stream)
        stream.seek(int.from_bytes(stream.read(2 if version == (1, 0) else 4), "little"), 1)
        # NumPy wraps a dictionary in an array of one object.
        (entries,) = _describe(stream).state[-1]
    elif contents.startswith(b"PK"):
        with zipfile.ZipFile(stream) as archive:
            (member,) = (item for item in archive.infolist() if item.filename.endswith("/data.pkl"))
            require(member.file_size <= MOST_BYTES, f"it unpacks to over {MOST_BYTES:,} bytes")
            entries = _describe(io.BytesIO(archive.read(member)))
    else:
        entries = _describe(stream)
        if entries == _TORCH_LEGACY_MAGIC:
            _version, _platform, entries = (_describe(stream) for _ in range(3))
    require(isinstance(entries, dict), "it holds no dictionary")
    return entries


def _describe(stream: io.BytesIO) -> Any:
    """The next pickle in `stream` as plain values and `_Call` records."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}

    def pop_from(start: int) -> list[Any]:
        items = stack[start:]
        del stack[start:]
        return items

    for opcode, argument, _ in pickletools.genops(stream):
        match opcode.name:
            case "PROTO" | "FRAME" | "STOP":
                pass
            case name if name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            case name if _LITERALS.fullmatch(name):
                stack.append(argument)
            case "EMPTY_DICT":
                stack.append({})
            case "EMPTY_LIST":
                stack.append([])
            case "MARK":
                marks.append(len(stack))
            case "TUPLE":
                stack.append(tuple(pop_from(marks.pop())))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(pop_from(-int(opcode.name[-1]))))
            case "APPEND" | "APPENDS":
                items = pop_from(-1 if opcode.name == "APPEND" else marks.pop())
                stack[-1].extend(items)
            case "SETITEM" | "SETITEMS":
                items = pop_from(-2 if opcode.name == "SETITEM" else marks.pop())
                require(all(isinstance(key, str) for key in items[::2]), "its keys are not text")
                stack[-1].update(zip(items[::2], items[1::2], strict=True))
            case "BINPUT" | "LONG_BINPUT":
                memo[argument] = stack[-1]
            case "MEMOIZE":
                memo[len(memo)] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "GLOBAL" | "STACK_GLOBAL":
                name = str(argument or " ".join(pop_from(-2)))
                require(
                    _ARRAY_NAMES.fullmatch(name),
                    f"it refers to {name[:80].replace(' ', '.')!r}, and only NumPy arrays are read",
                )
                stack.append(name.split()[1])
            case "REDUCE":
                stack.append(_Call(*pop_from(-2)))
            case "BUILD":
                state = stack.pop()
                stack[-1].state = state
            case name:
                raise ValueError(f"Unexpected opcode {name}")
    return stack.pop()


def _integers(value: Any) -> np.ndarray:
    """The flat int64 array that a described array, or a list of numbers, stands for."""
    if isinstance(value, list):
        numbers = (item if isinstance(item, int) else _decode(*item.arguments)[0] for item in value)
        return np.fromiter(numbers, np.int64)
    _version, shape, dtype, _is_fortran, contents = value.state
    numbers_read = _decode(dtype, contents)
    require(numbers_read.size in shape, "an array of labels has more than one dimension")
    return numbers_read


def _decode(dtype: _Call, contents: Any) -> np.ndarray:
    code = dtype.state[1] + dtype.arguments[0]
    require(re.fullmatch(r"[<>|][iu][1248]", code), "its labels are not integers")
    # Protocol 2, which torch.save uses, spells bytes as text.
    if isinstance(contents, _Call):
        contents = contents.arguments[0] if contents.arguments else b""
    if isinstance(contents, str):
        contents = contents.encode("latin-1")
    return np.frombuffer(contents, code).astype(np.int64)
