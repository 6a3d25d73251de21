"""Turns the bytes of a user's file into text."""


def decode(contents: bytes) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    from bs4 import UnicodeDammit

    if not contents:  # the library takes an empty text for a failure
        return "", "utf-8"
    found = UnicodeDammit(contents, user_encodings=["utf-8", "windows-1252"])
    return found.unicode_markup or "", str(found.original_encoding)
