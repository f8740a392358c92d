"""Makes the reference: a page for each header, with an entry for each name and all its overloads."""

import itertools
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from declarations import Declaration

HELPERS = Path("types_in_signatures.md")
STYLE = "{BasedOnStyle: InheritParentConfig, ColumnLimit: 80, AlignAfterOpenBracket: AlwaysBreak, PenaltyReturnTypeOnItsOwnLine: 1000}"
SEPARATOR = "\n// next\n"


@dataclass
class Entry:
    name: str
    declarations: list[Declaration]
    members: list["Entry"]

    @property
    def anchor(self) -> str:
        """A browser keeps an operator's symbols in an address only as escapes."""
        return re.sub(r"[^\w-]", lambda symbol: f"{ord(symbol[0]):x}", self.name.replace("::", "-"))

    @property
    def home(self) -> Declaration:
        """The first of those in the header that says most about the name."""
        commented = [each for each in self.declarations if each.comment] or self.declarations
        header = Counter(each.header for each in commented).most_common(1)[0][0]
        return next(each for each in commented if each.header == header)

    @property
    def is_documented(self) -> bool:
        return any(each.comment for each in self.declarations) or not any(each.needs_comment for each in self.declarations)

    def paragraphs(self) -> list[tuple[str, list[str]]]:
        """Comments with their signatures. One holds for the overloads that follow it in its header."""
        paragraphs: list[tuple[str, list[str]]] = []
        comments: dict[Path, str] = {}
        others: list[str] = []
        for each in sorted(self.declarations, key=lambda each: each.header != self.home.header):
            comment = comments[each.header] = each.comment or comments.get(each.header, "")
            if not comment and each.header != self.home.header:
                others += each.signatures
            elif paragraphs and paragraphs[-1][0] == comment:
                paragraphs[-1][1].extend(each.signatures)
            else:
                paragraphs.append((comment, list(each.signatures)))
        return paragraphs + ([("For other kinds of operand:", others)] if others else [])


def entries_of(declarations: Iterable[Declaration]) -> list[Entry]:
    by_name: dict[str, list[Declaration]] = {}
    for each in declarations:
        by_name.setdefault(each.name, []).append(each)
    return [Entry(name, same, entries_of(member for each in same for member in each.members)) for name, same in by_name.items()]


def with_members(entries: Iterable[Entry]) -> Iterator[Entry]:
    for entry in entries:
        yield entry
        yield from with_members(entry.members)


def helpers_in(entry: Entry) -> set[str]:
    text = " ".join(signature for each in entry.declarations for signature in each.signatures)
    return {f"detail::{name}" for name in re.findall(r"(?:detail::|: public )+(\w+)", text)}


class Reference:
    def __init__(self, declarations: list[Declaration], include: Path) -> None:
        self.include = include
        entries = entries_of(declarations)
        self.public = [entry for entry in entries if not entry.name.startswith("detail::")]
        mentioned = {name for entry in with_members(self.public) for name in helpers_in(entry)}
        bases = {name for entry in entries if entry.name in mentioned and entry.members for name in helpers_in(entry)}
        self.helpers = sorted((entry for entry in entries if entry.name in mentioned | bases), key=lambda entry: entry.name.lower())
        for helper in self.helpers:
            helper.members = [member for member in helper.members if any(each.comment for each in member.declarations)]

    def undocumented(self) -> list[Entry]:
        return [entry for entry in with_members(self.public + self.helpers) if not entry.is_documented]

    def pages(self) -> dict[Path, str]:
        pages = {Path("index.md"): self.index(), HELPERS: self.helpers_page()}
        in_order = sorted(self.public, key=lambda entry: (entry.home.header, entry.name.endswith("_into"), entry.home.line))
        for header, entries in itertools.groupby(in_order, key=lambda entry: entry.home.header):
            pages[self.page_of(header)] = self.header_page(header, entries)
        return pages

    def page_of(self, header: Path) -> Path:
        return header.relative_to(self.include / "kiln").with_suffix(".md")

    def index(self) -> str:
        text = Path(__file__).with_name("reference.md").read_text()
        in_order = sorted(self.public, key=lambda entry: entry.name.lower())
        for letter, entries in itertools.groupby(in_order, key=lambda entry: entry.name[0].upper()):
            links = (f"[`{entry.name}`]({self.page_of(entry.home.header)}#{entry.anchor})" for entry in entries)
            text += f"\n## {letter}\n\n{' '.join(links)}\n"
        return text

    def helpers_page(self) -> str:
        intro = "A program does not name these, and their names may change. They say what a parameter takes, or what a result offers."
        return f"# Types in signatures\n\n{intro}\n\n" + "".join(self.section(entry, 2, HELPERS) for entry in self.helpers)

    def header_page(self, header: Path, entries: Iterable[Entry]) -> str:
        page = self.page_of(header)
        intro = re.sub(r"(?m)^// ?", "", header.read_text().partition("#pragma once")[0])
        to_include = f"kiln/{page.stem if page.parent == Path() else 'kiln'}.hpp"
        sections = "".join(self.section(entry, 2, page) for entry in entries)
        return f"# {header.name}\n\n{as_markdown(intro)}\nInclude `<{to_include}>`.\n\n{sections}"

    def section(self, entry: Entry, level: int, page: Path) -> str:
        text = f"{'#' * level} `{entry.name}` {{#{entry.anchor}}}\n\n"
        for comment, signatures in entry.paragraphs():
            lines = "\n\n".join(each if each.startswith("#") else f"{each};" for each in dict.fromkeys(signatures))
            text += f"{as_markdown(comment)}\n\n```cpp\n{lines}\n```\n\n"
        known = (each for each in self.helpers if each.name in helpers_in(entry) - {entry.name})
        if links := [f"[`{each.name}`]({'../' * (len(page.parts) - 1)}{HELPERS}#{each.anchor})" for each in known]:
            text += f"See {', '.join(links)}.\n{{.see-also}}\n\n"
        return text + "".join(self.section(member, level + 1, page) for member in entry.members)


def as_markdown(comment: str) -> str:
    """Outside backticks, `<cmath>` would pass for HTML."""
    return re.sub(r"`[^`]*`|<", lambda found: "&lt;" if found[0] == "<" else found[0], comment)


def laid_out(pages: dict[Path, str]) -> dict[Path, str]:
    """All signatures go through clang-format at once."""
    block = re.compile(r"(?s)(?<=```cpp\n).*?(?=\n```)")
    code = SEPARATOR.join(each for text in pages.values() for each in block.findall(text))
    formatted = iter(subprocess.check_output(["clang-format-19", f"--style={STYLE}"], input=code, text=True).split(SEPARATOR))
    return {page: block.sub(lambda _: next(formatted), text) for page, text in pages.items()}
