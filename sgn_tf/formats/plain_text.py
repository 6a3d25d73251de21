"""The text formats of fastText, LIBSVM and Weka, which are known by how they begin."""

from __future__ import annotations

import html
import io
import re
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from sgn_tf._util.errors import SgnError
from sgn_tf.data.cell_text import TEXT, as_text
from sgn_tf.data.options import ReadOptions
from sgn_tf.formats.limits import require_few_gaps
from sgn_tf.formats.sheet import Sheet
from sgn_tf.formats.sheets import SheetFormat
from sgn_tf.formats.text_files import beginning, decoded


class _Known(SheetFormat):
    start: ClassVar[str]

    def accepts(self, source: Any, options: ReadOptions) -> bool:
        return isinstance(source, Path) and bool(re.match(self.start, beginning(source)))


class FastText(_Known):
    start = r"\s*__label__\S+\s"

    def cells(self, path: Path, options: ReadOptions) -> Sheet:
        lines = pd.Series(list(filter(str.strip, decoded(path).split("\n"))), dtype=object)
        # doccano appends its comments in the same way.
        texts = lines.str.replace(r"__label__\S+|__comment__.*", "", regex=True).str.strip()
        labels = lines.str.findall(r"__label__(\S+)")
        return Sheet(pd.DataFrame({"text": texts.astype(TEXT), "label": labels}), path)


class Libsvm(_Known):
    start = r"(#.*\n)*[-+.\d]+( qid:\d+)?([ \t]+\d+:[-+.\deE]+)+[ \t]*(#|\r?\n)"

    def cells(self, path: Path, options: ReadOptions) -> Sheet:
        from sklearn.datasets import load_svmlight_file

        try:
            x, y = load_svmlight_file(io.BytesIO(decoded(path).encode()), zero_based=True)
        except (ValueError, OverflowError) as error:
            raise SgnError(f"Cannot read {path} as a LIBSVM file: {error}.") from None
        used = sorted(set(x.indices))
        if not options.reading.is_replay:
            require_few_gaps(len(y), len(used), x.nnz, path)
        frame = pd.DataFrame(x[:, used].toarray(), columns=[f"feature {at}" for at in used])
        absent = {name: 0.0 for name in options.schema or () if name not in frame}
        return Sheet(frame.assign(**absent, label=as_text(pd.Series(y))), path)


class Arff(_Known):
    start = r"(?i)(%.*\n|\s)*@relation\s"

    def cells(self, path: Path, options: ReadOptions) -> Sheet:
        from scipy.io import arff

        text = decoded(path).encode("ascii", "xmlcharrefreplace").decode()  # SciPy reads no other
        try:
            frame = pd.DataFrame(arff.loadarff(io.StringIO(text))[0])
        except (OSError, ValueError, IndexError, NotImplementedError, StopIteration) as error:
            raise SgnError(
                f"Cannot read {path} as an ARFF file: {error}. Save it as CSV."
            ) from None
        nominal = {
            n: as_text(frame[n]).replace("?", "").map(html.unescape)
            for n in frame
            if frame[n].dtype == object
        }
        sheet = Sheet(frame.assign(**nominal).rename(columns=html.unescape), path)
        sheet.implied["label_column"] = sheet.find("label") or sheet.frame.columns[-1]  # as in Weka
        return sheet
