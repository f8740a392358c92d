"""Makes a lesson's page from its program. Comments that start a line are its prose, and the rest is its code."""

import itertools
import re
from pathlib import Path


def lesson_page(program: Path) -> str:
    parts = []
    for is_prose, lines in itertools.groupby(program.read_text().splitlines(), key=lambda line: line.startswith("//")):
        text = "\n".join(lines).strip("\n")
        if text:
            parts.append(re.sub(r"(?m)^// ?", "", text) if is_prose else f"```cpp\n{text}\n```")
    return "\n\n".join(parts) + "\n"
