"""Small tables for a terminal and for a notebook, in which users' text stays text."""

from collections.abc import Iterable, Sequence
from html import escape

Table = Sequence[Sequence[str]]  # the header comes first


def short_name(label: object, widest: int = 30) -> str:
    """A label that cannot break the line or steer the terminal."""
    text = str(label) if str(label).isprintable() else repr(str(label))
    return text if len(text) <= widest else f"{text[: widest - 3]}..."


def text_table(table: Table) -> str:
    first, *others = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join(
        "   ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in table
    )


def html_summary(title: str, parts: Iterable[str | Table]) -> str:
    """Paragraphs and tables. The classes keep Jupyter from setting `$` as mathematics."""

    def line(cells: Sequence[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    def block(part: str | Table) -> str:
        if isinstance(part, str):
            return f"<p>{escape(part)}</p>"
        body = "".join(line(cells, "td") for cells in part[1:])
        table = f"<thead>{line(part[0], 'th')}</thead><tbody>{body}</tbody>"
        return f'<table style="margin-left: 0">{table}</table>'

    content = "".join(map(block, filter(None, parts)))
    heading = f"<p><b>{escape(title)}</b></p>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{content}</div>'


def quoted(name: object) -> str:
    """In quotes where it could be misread, or could steer the terminal."""
    text = str(name)
    text = text if len(text) <= 100 else f"{text[:100]}..."
    return text if text.isprintable() and text == text.strip() and "," not in text else repr(text)


def figure_name(key: str) -> str:
    """Accuracy, but MAE and F1."""
    return key.capitalize() if len(key) > 4 else key.upper()


def rounded_text(number: float) -> str:
    """To four digits, but a large number in full."""
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"
