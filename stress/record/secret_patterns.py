"""Finds what looks like a credential. Every pattern takes time in proportion to the text."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_LABEL = r"""
    (?: token | passwords? | passwd | passphrase | [-_.]pass | [-_.]pwd? | secret | credentials?
      | (?:api|access|account|private|secret|encryption|signing|license)[-_]?key | key-data )
    (?: [-_]?(?:\d{1,2}|b64|base64|base|hash|value) )?
"""
_NAME = re.compile(rf"(?:{_LABEL}|authorization)\Z", re.VERBOSE | re.IGNORECASE)
_QUOTE = r"""\\{0,3}["']"""  # also inside a JSON string
_BARE = r"""[^\s"'\\,&]++"""
_VALUE = rf"""
    (?: b(?={_QUOTE}) )?+  # as Python prints bytes
    (?: \\{{1,3}}" ((?:[^"\\\n]|\\++[^"\n])++)
      | " ((?:[^"\\\n]|\\.)++)
      | \\{{0,3}}' ([^'\n]++)
      | (?![{{]) ({_BARE}) )
"""
_GAP = r"[ \t]{0,40}+"
# Of a command, which may go on in the next line, or of a list of its words.
_NEXT_WORD = rf"(?: [ \t]{_GAP} (?:\\\n{_GAP})?+ | {_QUOTE},[ ]?(?={_QUOTE}) )"

# Each is tried, in lower case, only where one of its cues is: one search for all is ten times
# as slow. The group that takes part is the secret.
_CUES = ("token", "pass", "pw", "secret", "credential", "key")
_LABELLED = re.compile(
    rf"""{_LABEL}
    (?: (?:{_QUOTE})? {_GAP} (?::(?!:)|=>?+) {_GAP}
      | (?:{_QUOTE})? [,\s]{{1,40}} (?:{_QUOTE})? value (?:{_QUOTE})? :[ ]?  # a pod's variable
    ) {_VALUE}""",
    re.VERBOSE,
)
_FLAG = re.compile(rf"--[a-z-]{{0,40}}?{_LABEL} {_NEXT_WORD} (?!{_QUOTE}-|-) {_VALUE}", re.VERBOSE)
_LONGEST_LEAD = 11  # from a label's start to its cue, as in `encryption_key`
_OTHERS = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        rf"bearer[ ]++({_BARE})",
        rf"""authorization[\\"':=\[ ]{{1,12}}(?:basic|token)[ ]++({_BARE})""",
        r"""cookie:[ ]([^\n"'\\]++)""",
        r"""://[^\s/:@"']{0,100}+:([^\s/"']{1,300})@""",
        # A command's word ends only at a space. Go's flags take one dash too.
        r"""-password (?: = | (?: (?<![\w-]-password) | (?<=--password) ) [ ]++ (?!-) )
            ((?:,*+[^\s"'\\,])++)""",
        r"""--user [= ] (?=(?:"[^"\n]{1,300}+"|'[^'\n]{1,300}+'))
            (?: "[\w.-]{1,64}+:([^"]++) | '[\w.-]{1,64}+:([^']++) )""",
        *(
            rf"""{lead} (?:=|{_NEXT_WORD}) (?:{_QUOTE})? [\w.-]{{1,64}}+ : ([^\s"'\\]++)"""
            for lead in ("--user", r"-u(?<![\w-]-u)", "etcdctl_user", "user[ ]add")
        ),
    )
]
_SHAPES = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        # With no end in sight, as much is taken as the longest key could fill.
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:.{0,16000}?-----END [A-Z ]{0,40}-----|.{0,16000})",
        r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",  # a JSON web token
        r"LS0tLS1CRUdJT[A-Za-z0-9+/=]++",  # PEM in base64, as in a kubeconfig
        r"gh[pousr]_[A-Za-z0-9]{30,}+",
        r"github_pat_\w{30,}+",
        r"glpat-[\w-]{20,}+",
        r"xox[abprs]-[\w-]{20,}+",
        r"A[KS]IA[A-Z0-9]{16}\b",
    )
]


def is_sensitive(name: str) -> bool:
    """Whether a variable, flag or field of this name holds a credential."""
    return bool(_NAME.search(f"_{name[-40:]}"))


def by_shape(text: str) -> Iterator[Span]:
    return (found.span() for pattern in _SHAPES for found in pattern.finditer(text))


def by_label(text: str) -> Iterator[Span]:
    lower = text.encode("ascii", "replace").decode().lower()  # so that no position moves
    for cue in _CUES:
        at = lower.find(cue)
        while at >= 0:
            starts = range(max(0, at - _LONGEST_LEAD), at + 1)
            found = next(filter(None, (_LABELLED.match(lower, start) for start in starts)), None)
            if not found and (flag := lower.rfind("--", max(0, at - 50), at)) >= 0:
                found = _FLAG.match(lower, flag)
            if found:
                yield found.span(found.lastindex or 0)
            at = lower.find(cue, max(at + 1, found.end() if found else 0))
    for pattern in _OTHERS:
        yield from (each.span(each.lastindex or 0) for each in pattern.finditer(lower))
