"""Parse text into programs. After a fault, each function is read again by itself."""

import re
from collections.abc import Iterator

from .assembly import assemble
from .diagnostics import Diagnostic, abbreviated
from .errors import TextError
from .foreign import foreign_format
from .garbage import no_garbage_collection
from .lexer import Lexer, Terminal
from .limits import DEFAULT_LIMITS, TOO_DEEP, Limits
from .patterns import NAME
from .program import Operation, Program, Region
from .remarks import Remark
from .source import Source
from .strings import STRING
from .syntax import parse_operations

_PIECE = re.compile(
    rf'^[ \t]*+(?:(?P<function>"?func\.func\b)|(?P<module>"?(?:builtin\.)?module\b)|sdy\.mesh\b|[#!]{NAME}\s*=)',
    re.MULTILINE,
)
_BRACE = re.compile(rf"{STRING}|//[^\n]*+|[{{}}]")
_STARTS = ("RESULTS", "OP", "QUOTED_OP", "ALIAS_DEFINITION")


@no_garbage_collection()
def parse_source(source: Source, limits: Limits = DEFAULT_LIMITS) -> tuple[list[Program], list[Diagnostic]]:
    """The programs, an error for each part that does not parse, and a warning for each spelling that MLIR refuses."""
    if refusal := foreign_format(source.text):
        return [], [source.diagnose(0, 1, "foreign-format", refusal)]
    programs: list[Program] = []
    diagnostics = []
    sections = [_parse_section(source, start, end, limits) for start, end in source.sections()]
    if len(sections) > 1 and any(faults for _, faults, _ in sections) and _is_run_whole(source.text):
        whole = _parse_section(source, 0, len(source.text), limits)
        sections = sections if whole[1] else [whole]
    for own, faults, remarks in sections:
        programs += own
        for fault in faults:
            offset = fault.offset or 0
            diagnostics.append(source.diagnose(offset, source.word_length(offset), fault.label, fault.message))
        diagnostics += [_not_mlir(remark, source) for remark in remarks]
    return programs, diagnostics


def _is_run_whole(text: str) -> bool:
    """In a lit test that does not split its input, `// -----` is a comment like any other."""
    return "// RUN:" in text and "split-input-file" not in text


def _parse_section(
    source: Source, start: int, end: int, limits: Limits
) -> tuple[list[Program], list[TextError], list[Remark]]:
    lexer = Lexer(source.text, start, end, limits)
    faults: list[TextError] = []
    try:
        try:
            programs = assemble(parse_operations(lexer, lexer.tokens()), source, lexer.aliases.defined)
        except TextError as error:
            first = error.at(lexer.last_offset)
            lexer = Lexer(source.text, start, end, limits)
            programs, faults = _salvage(lexer, source, first)
        return programs, faults, lexer.all_remarks(is_fragment=bool(faults) or any(p.is_fragment for p in programs))
    except RecursionError:
        message = TOO_DEEP
    except MemoryError:
        message = "the machine has no more memory; a lower --max-file-size refuses such a file before it is read"
    return [], [TextError(message, lexer.last_offset, "limit-exceeded")], []


def _not_mlir(remark: Remark, source: Source) -> Diagnostic:
    edits = tuple(sorted(dict.fromkeys(remark.edits)))
    offset, length = remark.span or (edits[0].start, edits[0].end - edits[0].start or 1)
    help = None
    if edits and remark.span is None and edits[0].end > edits[0].start and edits[0].text not in remark.message:
        help = f"write {abbreviated(edits[0].text)}" + (f"; there are {len(edits)} such places" * (len(edits) > 1))
    return source.diagnose(offset, length, "not-mlir", remark.message, severity="warning", help=help, edits=edits)


def _salvage(lexer: Lexer, source: Source, first: TextError) -> tuple[list[Program], list[TextError]]:
    """The functions that can be read, in their modules, and the fault of each other one."""
    text, (start, end) = source.text, lexer.section
    pieces = list(_PIECE.finditer(text, start, end))
    if first.label == "limit-exceeded" or sum(bool(piece["function"]) for piece in pieces) < 2:
        return [], [first]
    top: list[Operation] = []
    modules = [(-1, top)]  # each that is open, with the depth of braces outside it
    faults: list[TextError] = []
    depth, position, is_first_found = 0, start, False
    for piece, piece_end in zip(pieces, [*(piece.start() for piece in pieces[1:]), end], strict=True):
        for brace in _BRACE.finditer(text, position, piece.start()):
            depth += (brace[0] == "{") - (brace[0] == "}")
            if depth == modules[-1][0] >= 0:
                modules.pop()
        lexer.position, lexer.end = piece.start(), piece_end
        try:
            operations = parse_operations(lexer, _one_op(lexer, is_module=bool(piece["module"])))
            position = lexer.position
        except TextError as error:
            operations, position = [], piece.start() if piece["module"] else _past_function(piece, piece_end)
            if not (piece["module"] and error.is_cut):
                faults.append(error.at(lexer.last_offset))
                is_first_found |= first.is_cut or piece.start() <= (first.offset or 0) <= piece_end + len(piece[0])
                if not piece["function"]:  # what follows may rest on it
                    break
        if piece["module"]:
            operations = operations or [Operation("builtin.module", piece.start(), regions=[Region([], [])])]
        modules[-1][1].extend(operations)
        if piece["module"]:
            modules.append((depth, operations[0].regions[0].operations if operations[0].regions else []))
    try:
        programs = assemble(top, source, lexer.aliases.defined)
    except TextError:
        programs = []
    for program in programs:
        program.is_partial = True
    return programs, faults if is_first_found else [first, *faults]


def _one_op(lexer: Lexer, *, is_module: bool) -> Iterator[Terminal]:
    """The terminals of the next op, or of a module with nothing in it. `lexer.position` is left at what follows."""
    depth = 0
    for count, token in enumerate(lexer.tokens()):
        if count and not depth and (token.type in _STARTS or token.type == "RBRACE"):
            lexer.position = token.start_pos or 0
            return
        yield token
        depth = len(lexer.open_brackets)
        if is_module and depth == 1 and (token.type == "REGION_START" or _is_last(token, lexer)):
            lexer.position = token.start_pos or 0
            yield lexer.terminal("RBRACE", "}", lexer.position, lexer.position)
            return


def _is_last(token: Terminal, lexer: Lexer) -> bool:
    """A brace at the end of a piece opens a region, though no op follows to show it."""
    return token.type == "LBRACE" and not _BRACE.sub("", lexer.text[lexer.position : lexer.end]).strip()


def _past_function(piece: re.Match[str], end: int) -> int:
    """Its braces may not pair up, so the closing one is told by its indentation."""
    indent = len(piece[0]) - len(piece[0].lstrip())
    closing = re.compile(rf"^[ \t]{{0,{indent}}}\}}", re.MULTILINE).search(piece.string, piece.end(), end)
    return closing.end() if closing else end
