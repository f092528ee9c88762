"""Read a YAML or TOML file that a person wrote, and say on which line it is wrong."""

from stress.config.userfile.document import Document, InvalidKeyError
from stress.config.userfile.spelling import Location, suggest
from stress.config.userfile.text import MAX_BYTES, read_text
from stress.config.userfile.toml_file import load_toml
from stress.config.userfile.yaml_file import load

__all__ = [
    "MAX_BYTES",
    "Document",
    "InvalidKeyError",
    "Location",
    "load",
    "load_toml",
    "read_text",
    "suggest",
]
