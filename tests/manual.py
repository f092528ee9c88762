"""The examples in the manual's pages."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def examples(page: str, language: str) -> list[str]:
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)
    assert found, f"{page} has no {language} example"
    return found


def write_files_of_the_guide(folder: Path) -> None:
    """Each of these examples names its file in its first line."""
    for text in (*examples("your-operator.md", "toml"), *examples("your-operator.md", "python")):
        (folder / text.partition("\n")[0].removeprefix("# ")).write_text(text)
