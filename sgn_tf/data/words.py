"""Words that stand for a truth value, or for no value."""

MISSING = (
    "", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "nil", "missing", "?", "-", "--",
    "–", "—", ".", "\\n", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!",
    "inf", "+inf", "-inf", "infinity", "-infinity",
)  # fmt: skip
# Unlike those, these may mean something, so they are never taken as missing without a warning.
UNKNOWN = (
    r"unk|un(?:known|specified|available|defined|assigned|classified|sure|set|label+ed)|\?+|tb[acd]"
    r"|n[./]?[dk]\.?|not[ _-](?:known|available|applicable|\w+ed|given|set|sure)|pending|refused"
    r"|no[ _-]?(?:data|value|answer|info|label)|\(?(?:blank|empty)\)?|unbekannt|k\. ?a\.|inconnu"
)
NO_LABEL = (
    rf"(?!not[ _-]\w+ed\Z|refused\Z)(?:{UNKNOWN})|skip(?:ped)?|to[ _-]?do|unrated|unannotated"
    r"|not[ _-](?:label+|annotat|rat|review|assign|classifi)ed"
    r"|un(?:clear|certain|decided)|ambiguous|(?:needs?|to|for|in)[ _-]?review"
    r"|(?:can(?:no|'?)t|do(?: no|n'?)t)[ _-](?:tell|know|decide)"
)
TRUE = ("true", "yes", "y", "t", "wahr", "vrai", "verdadero")
FALSE = ("false", "no", "n", "f", "falsch", "faux", "falso")


def are_one_pair(words: set[str]) -> bool:
    """Whether truth words belong together. F beside N, or F alone, is some other choice."""
    if all(len(word) > 1 for word in words):
        return True
    return len(words) > 1 and (
        words <= {"y", "n", "yes", "no"} or words <= {"t", "f", "true", "false"}
    )
