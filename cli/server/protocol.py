"""The messages of the Language Server Protocol. One thread answers them in turn, so each sees the latest text."""

import asyncio
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from ... import __version__
from ...api.drafts import Checks
from ...dialect.diagnostics import Diagnostic, Edit
from ...dialect.errors import Error
from ...dialect.garbage import no_garbage_collection
from ...verifier.labels import all_labels
from ..settings import Settings, SettingsFinder
from .document import Document
from .lines import Lines
from .symbols import Word

_PAUSE = 0.05  # seconds without a key, after which the text is checked
_QUICK_FIX, _FIX_ALL = "quickfix", "source.fixAll.qreduce"
_MOST_REMEDIES = 4  # in one answer, as each is tried on the whole text
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


@dataclass
class _Open:
    lines: Lines
    version: int
    document: Document | None = None
    timer: asyncio.TimerHandle | None = None


class Server(LanguageServer):
    def __init__(self, checks: Checks) -> None:
        super().__init__("qreduce", __version__, types.TextDocumentSyncKind.Full)
        self._checks, self.was_shut_down = checks, False
        self._files: dict[str, _Open] = {}
        self._complaint = ""
        self._on(types.TEXT_DOCUMENT_DID_OPEN, self._open)
        self._on(types.TEXT_DOCUMENT_DID_CHANGE, self._change)
        self._on(types.TEXT_DOCUMENT_DID_CLOSE, self._close)
        self._on(types.TEXT_DOCUMENT_DID_SAVE, self._follow_settings)
        self._on(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, self._follow_settings)
        self._on(types.WORKSPACE_DID_CHANGE_CONFIGURATION, self._follow_settings)
        self._on(types.TEXT_DOCUMENT_HOVER, self._hover)
        self._on(types.TEXT_DOCUMENT_DEFINITION, self._definition)
        self._on(types.TEXT_DOCUMENT_CODE_ACTION, self._actions, types.CodeActionOptions([_QUICK_FIX, _FIX_ALL]))
        self._on(types.SHUTDOWN, self._shut_down)

    def _on(self, method: str, handle: Callable[[Any], object], options: object = None) -> None:
        # pygls goes by a handler's signature and sets attributes on it, so it gets a plain function.
        self.feature(method, options)(no_garbage_collection()(lambda params: handle(params)))

    def _open(self, params: types.DidOpenTextDocumentParams) -> None:
        file, encoding = params.text_document, self.workspace.position_encoding or "utf-16"
        self._forget(file.uri)
        self._files[file.uri] = _Open(Lines(file.text, getattr(encoding, "value", encoding)), file.version)
        self._publish(file.uri)

    def _change(self, params: types.DidChangeTextDocumentParams) -> None:
        uri = params.text_document.uri
        if (old := self._forget(uri)) is None:
            return
        lines = old.lines
        for change in params.content_changes:
            text = change.text
            if isinstance(change, types.TextDocumentContentChangePartial):
                start, end = (lines.offset(at.line, at.character) for at in (change.range.start, change.range.end))
                text = lines.text[:start] + text + lines.text[end:]
            lines = Lines(text, lines.encoding)
        timer = asyncio.get_running_loop().call_later(_PAUSE, self._publish, uri)
        self._files[uri] = _Open(lines, params.text_document.version, timer=timer)

    def _close(self, params: types.DidCloseTextDocumentParams) -> None:
        self._forget(params.text_document.uri)
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))

    def _shut_down(self, params: None) -> None:
        self.was_shut_down = True
        for uri in list(self._files):
            self._forget(uri)

    def _forget(self, uri: str) -> _Open | None:
        file = self._files.pop(uri, None)
        if file and file.timer:
            file.timer.cancel()
        return file

    def _follow_settings(self, params: object) -> None:
        for uri, file in self._files.items():
            if file.document and file.document.checks != self._checks_for(uri):
                file.document = None
                self._publish(uri)

    def _checks_for(self, uri: str) -> Checks:
        """Wrong settings are reported once, and then count as none. An excluded file still has hover."""
        path = to_fs_path(uri) if uri.startswith("file:") else None
        folder = os.path.dirname(path) if path else self.workspace.root_path
        settings: Settings | None = None
        try:
            settings = SettingsFinder().nearest(folder) if folder else None
        except Error as error:
            if str(error) != self._complaint:
                self._complaint = str(error)
                self.window_show_message(types.ShowMessageParams(types.MessageType.Error, f"qreduce: {error}"))
        if settings is None:
            return self._checks
        if path and settings.excludes_with_folders(path):
            return replace(self._checks, ignore=all_labels())
        return replace(self._checks, ignore=settings.ignore, verify_diagnostics=settings.verify_diagnostics)

    def _document(self, uri: str) -> Document | None:
        file = self._files.get(uri)
        if file and file.document is None:
            file.document = Document(file.lines, self._checks_for(uri))
        return file.document if file else None

    @no_garbage_collection()  # it can wait until the editor has its answer
    def _publish(self, uri: str) -> None:
        document = self._document(uri)
        found = [_diagnostic(each, document.lines) for each in document.findings] if document else []
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found, self._files[uri].version))

    def _hover(self, params: types.HoverParams) -> types.Hover | None:
        document = self._document(params.text_document.uri)
        found = document.hover(params.position.line, params.position.character) if document else None
        if document is None or found is None:
            return None
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, found[0]), _word_range(found[1], document))

    def _definition(self, params: types.DefinitionParams) -> types.Location | None:
        document = self._document(params.text_document.uri)
        word = document.definition(params.position.line, params.position.character) if document else None
        return types.Location(params.text_document.uri, _word_range(word, document)) if document and word else None

    def _actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        uri, only = params.text_document.uri, params.context.only
        if (document := self._document(uri)) is None:
            return []

        def is_wanted(kind: str) -> bool:
            return not only or any(f"{kind}.".startswith(f"{getattr(each, 'value', each)}.") for each in only)

        # An op's name is underlined, and the cursor may be anywhere on its line.
        lines, first, last = document.lines, params.range.start.line + 1, params.range.end.line + 1
        here = [each for each in document.findings if each.line <= last and first <= each.end_line]
        actions, remedies = [], 0
        for found in here if is_wanted(_QUICK_FIX) else ():
            for fix, is_right in document.fixes(found, may_change_values=remedies < _MOST_REMEDIES):
                remedies += fix.changes_values
                about, edit = [_diagnostic(found, lines)], _edit(uri, fix.edits, lines)
                actions.append(types.CodeAction(fix.title, _QUICK_FIX, about, is_preferred=is_right, edit=edit))
        if only and is_wanted(_FIX_ALL) and document.whole_fix:
            edit = _edit(uri, document.whole_fix, lines)
            actions.append(types.CodeAction("Fix all that has one right answer", _FIX_ALL, edit=edit))
        return actions


def _diagnostic(found: Diagnostic, lines: Lines) -> types.Diagnostic:
    notes = [f"{name}: {text}" for name, text in (("from", found.origin), ("help", found.help)) if text]
    return types.Diagnostic(
        range=_range(lines, (found.line, found.column), (found.end_line, found.end_column)),
        message="\n".join([found.message, *notes]),
        severity=_SEVERITIES[found.severity],
        code=found.label,
        source="qreduce",
    )


def _range(lines: Lines, *places: tuple[int, int]) -> types.Range:
    return types.Range(*(types.Position(*lines.position_of_place(*place)) for place in places))


def _word_range(word: Word, document: Document) -> types.Range:
    return _range(document.lines, document.source.place(word.start), document.source.place(word.end))


def _edit(uri: str, edits: Iterable[Edit], lines: Lines) -> types.WorkspaceEdit:
    changes = [
        types.TextEdit(types.Range(*(types.Position(*lines.position(offset)) for offset in (start, end))), text)
        for start, end, text in edits
    ]
    return types.WorkspaceEdit(changes={uri: changes})
