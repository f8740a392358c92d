"""Reads the public names from the headers, with libclang.

Doxygen cannot: it merges overloads that differ only in their concepts, and takes an algorithm for a plain variable.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from clang import cindex  # type: ignore[import-not-found]

Kind = cindex.CursorKind
CLASSES = (Kind.CLASS_DECL, Kind.STRUCT_DECL, Kind.CLASS_TEMPLATE, Kind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION, Kind.ENUM_DECL)
FUNCTIONS = (Kind.FUNCTION_DECL, Kind.FUNCTION_TEMPLATE, Kind.CXX_METHOD, Kind.CONSTRUCTOR, Kind.CONVERSION_FUNCTION)
OTHERS = (Kind.VAR_DECL, Kind.FIELD_DECL, Kind.ENUM_CONSTANT_DECL, Kind.CONCEPT_DECL, Kind.TYPE_ALIAS_DECL, Kind.TYPE_ALIAS_TEMPLATE_DECL)


@dataclass
class Declaration:
    """One overload or specialisation. Its name is as a program writes it after `using namespace kiln`."""

    name: str
    header: Path
    line: int
    signatures: list[str]
    comment: str
    needs_comment: bool = True
    members: list["Declaration"] = field(default_factory=list)


def printed(cursor: cindex.Cursor) -> str:
    policy = cindex.PrintingPolicy.create(cursor)
    policy.set_property(cindex.PrintingPolicyProperty.TerseOutput, 1)
    policy.set_property(cindex.PrintingPolicyProperty.SuppressTemplateArgsInCXXConstructors, 1)
    text = re.sub(r"(, )?(\[\[maybe_unused\]\] )?(detail::)?Location \w+ = (detail::)?here\(\)", "", cursor.pretty_printed(policy))
    return re.sub(r"^friend |(?<!=) \{\s*\}$", "", text)


@dataclass
class Call:
    """One way to call a function object."""

    head: str
    parameters: list[str]
    result: str
    constraint: str

    def __init__(self, operator: cindex.Cursor) -> None:
        self.head = re.sub(r"^(template <.*?>) (inline |constexpr )*\S+ operator\(\).*", r"\1", printed(operator))
        parameters = (printed(each) for each in operator.get_children() if each.kind == Kind.PARM_DECL)
        self.parameters = [each for each in parameters if each]
        self.result = operator.result_type.spelling
        self.constraint = "".join(re.findall(r"\).*?( requires .*)", printed(operator)))

    def named(self, name: str) -> str:
        return f"{self.head} {self.result.replace('kiln::', '')} {name}({', '.join(self.parameters)}){self.constraint}"


def calls_of(callable_type: cindex.Type) -> list[Call]:
    """It knows the wrappers that the algorithms are made of, whose own operators take anything."""
    callable_type = callable_type.get_canonical()
    if callable_type.kind != cindex.TypeKind.RECORD:
        return []
    record, argument = callable_type.get_declaration(), callable_type.get_template_argument_type
    match record.spelling:
        case "WithDefault":
            calls = calls_of(argument(2))
            for call in calls:
                call.parameters[record.get_template_argument_value(0)] += f" = {argument(1).spelling}{{}}".replace("<void>", "<>")
            return calls
        case "Returning":
            calls = calls_of(argument(0))
            for call in calls:
                call.head = re.sub(r"AnswerArray \w+, ", "", call.head)
                call.parameters.pop(0)
                call.result = re.sub(r"(?:detail::)?Answered<\w+(?:, (.*))?>", lambda found: found[1] or "std::size_t", call.result)
            return calls
    own = [Call(each) for each in (record.specialized_template or record).get_children() if each.spelling == "operator()" and each.kind in FUNCTIONS]
    return own + [call for base in callable_type.get_bases() for call in calls_of(base.type)]


def plain_text(comment: str) -> str:
    return re.sub(r"(?m)^ *///<? ?", "", comment).strip()


def declarations_in(scope: cindex.Cursor, prefix: str) -> Iterator[Declaration]:
    for cursor in scope.get_children():
        if cursor.kind == Kind.NAMESPACE:
            yield from declarations_in(cursor, f"{prefix}{cursor.spelling}::")
        elif cursor.access_specifier in (cindex.AccessSpecifier.PRIVATE, cindex.AccessSpecifier.PROTECTED):
            continue
        elif cursor.kind == Kind.FRIEND_DECL:
            friends = (each for each in cursor.get_children() if each.kind in FUNCTIONS and each.extent.end == cursor.extent.end)
            yield from (declaration for each in friends for declaration in declared(each, prefix))
        elif cursor.kind in FUNCTIONS + OTHERS or cursor.kind in CLASSES and cursor.is_definition():
            yield from declared(cursor, prefix)


def declared(cursor: cindex.Cursor, prefix: str) -> Iterator[Declaration]:
    comment, signature = plain_text(cursor.raw_comment or ""), printed(cursor)
    is_of_another_scope = cursor.kind in (Kind.VAR_DECL, *CLASSES) and cursor.semantic_parent != cursor.lexical_parent
    if comment.startswith("@internal") or cursor.spelling.startswith("<deduction guide") or is_of_another_scope:
        return
    name = re.sub(r"^(\w+)<.*>$", r"\1", cursor.spelling)
    calls = calls_of(cursor.type) if cursor.kind == Kind.VAR_DECL else []
    is_constructor = f"::{prefix}".endswith(f"::{name}::")
    yield Declaration(
        name=prefix + name,
        header=Path(cursor.location.file.name),
        line=cursor.extent.start.line,
        signatures=[call.named(name) for call in calls] or [signature],
        comment=comment,
        needs_comment=not is_constructor and not signature.endswith(("= default", "= delete")),
        members=list(declarations_in(cursor, f"{prefix}{name}::")) if cursor.kind in CLASSES else [],
    )


def macros_in(header: Path) -> Iterator[Declaration]:
    """Clang keeps no comment for a macro. One without a comment is kiln's own."""
    text = header.read_text()
    for found in re.finditer(r"(?m)((?:^///.*\n)+)(#define (\w+)(\(.*?\))?)", text):
        yield Declaration(found[3], header, text.count("\n", 0, found.end()) + 1, [found[2]], plain_text(found[1]))


def read_headers(include: Path, flags: list[str]) -> list[Declaration]:
    """What is in `kiln::detail` is among the results, since public signatures mention some of it."""
    headers = sorted(include.rglob("*.hpp"), key=lambda header: (header.name != "kiln.hpp", header))
    source = "".join(f"#include <{header.relative_to(include)}>\n" for header in headers)
    unit = cindex.Index.create().parse("all.cpp", ["-std=c++20", f"-I{include}", *flags], [("all.cpp", source)])
    if errors := [str(each) for each in unit.diagnostics if each.severity >= cindex.Diagnostic.Error]:
        raise SystemExit("\n".join(errors))
    namespaces = (each for each in unit.cursor.get_children() if each.kind == Kind.NAMESPACE and each.spelling == "kiln")
    names = [declaration for each in namespaces for declaration in declarations_in(each, "")]
    return names + [macro for header in headers for macro in macros_in(header)]
