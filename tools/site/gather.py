"""Gathers the site's pages in one folder, laid out as the repository is, for MkDocs to build."""

import argparse
import os
import re
import shutil
from pathlib import Path

from declarations import read_headers
from lessons import lesson_page
from reference import Reference, laid_out

LESSONS = Path("examples/lessons")
PICTURES = (".png", ".svg")
# A link's target, unless it stands in code.
LINK = re.compile(r"(?s)```.*?```|`[^`\n]*`|\]\((?!\w+:|#)([^)#\s]+)")


def is_lesson(source: Path) -> bool:
    return source.match(f"{LESSONS}/*.cpp")


def page_for(source: Path) -> Path:
    if source.suffix in (".md", *PICTURES):
        return source
    return source.with_name(f"{source.stem if is_lesson(source) else source.name}.md")


def text_of(source: Path) -> str:
    if source.suffix == ".md":
        # In a table GitHub needs this escape even within backticks, and MkDocs would show it.
        return source.read_text().replace("\\|", "|")
    if is_lesson(source):
        return lesson_page(source)
    return f"---\nsearch:\n  exclude: true\n---\n# {source}\n\n```{source.suffix[1:]}\n{source.read_text()}```\n"


def gather_manual(out: Path) -> None:
    """Each file that a page links to becomes a page too. MkDocs reports the links that lead nowhere."""
    sources = [Path("README.md"), *Path("docs").rglob("*.md"), *LESSONS.glob("*.cpp")]
    for source in sources:

        def relink(found: re.Match[str], folder: Path = source.parent) -> str:
            if not found[1] or not (target := Path(os.path.normpath(folder / found[1]))).is_file():
                return found[0]
            if target not in sources:
                sources.append(target)
            return f"]({os.path.relpath(page_for(target), folder)}"

        page = out / page_for(source)
        page.parent.mkdir(parents=True, exist_ok=True)
        if source.suffix in PICTURES:
            shutil.copy(source, page)
        else:
            page.write_text(LINK.sub(relink, text_of(source)))


def gather_reference(out: Path, flags: list[str]) -> None:
    include = Path("include")
    reference = Reference(read_headers(include, flags), include)
    if missing := reference.undocumented():
        raise SystemExit("\n".join(f"{each.home.header}:{each.home.line}: {each.name} needs a comment that starts with ///" for each in missing))
    for page, text in laid_out(reference.pages()).items():
        (out / page).parent.mkdir(parents=True, exist_ok=True)
        (out / page).write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("flags", nargs=argparse.REMAINDER, help="what the compiler needs to find other libraries' headers")
    given = parser.parse_args()
    gather_reference(given.out / "reference", given.flags)
    gather_manual(given.out)
    shutil.copy(Path(__file__).with_name("site.css"), given.out)


if __name__ == "__main__":
    main()
