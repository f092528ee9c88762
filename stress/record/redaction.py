"""Keeps credentials out of reports, which quote commands and the logs of any operator."""

import re

_MASK = "[redacted]"

_SECRETS = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"  # a JSON web token
    r"|\bLS0tLS1CRUdJT[A-Za-z0-9+/=]+",  # PEM in base64, as in a kubeconfig
    re.DOTALL,
)
_LABELLED_SECRETS = re.compile(
    r"""(
        \bbearer[ ]+
      | \bauthorization["':= ]+basic[ ]+
      | (?:token|password|passwd|secret|(?:api|access|private)[-_]?key|key-data)
        \\?["']?[ ]?[:=][ ]?\\?["']?
      | --[a-z-]{0,30}(?:token|password)[ ]
      | ://[^\s/:@]{1,100}:(?=[^\s/@]+@)
    )[^\s"'\\,&@]+""",
    re.IGNORECASE | re.VERBOSE,
)


def redact(text: str) -> str:
    return _LABELLED_SECRETS.sub(rf"\1{_MASK}", _SECRETS.sub(_MASK, text))
