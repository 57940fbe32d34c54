"""`qreduce lsp`, through standard input and output as an editor runs it."""

import itertools
import json
import queue
import re
import subprocess
import sys
import threading

import pytest
from support import command, fold

from qreduce.api.drafts import Checks
from qreduce.cli.server.document import Document
from qreduce.cli.server.lines import Lines

MODEL = """// Größe 😀 \u2028\x0c
func.func private @widen(%v: tensor<4xi8>) -> tensor<4xi32> {
  %w = stablehlo.convert %v : (tensor<4xi8>) -> tensor<4xi32>
  return %w : tensor<4xi32>
}
func.func @main(%x: tensor<4xi8> loc("😀😀"), %q: tensor<!quant.uniform<i8:f32, 0.5:10>>) -> tensor<i32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %w = call @widen(%x) : (tensor<4xi8>) -> tensor<4xi32>
  // qreduce: ignore[order-dependent]
  %r = stablehlo.reduce(%w init: %zero) applies stablehlo.add across dimensions = [0]
    : (tensor<4xi32>, tensor<i32>) -> tensor<i32> loc("😀") %one = stablehlo.constant dense<1.0> : tensor<f32>
  %pair:2 = stablehlo.optimization_barrier %r, %q : tensor<i32>, tensor<!quant.uniform<i8:f32, 0.5:10>>
  return %pair#0 : tensor<i32>
}
"""
NOT_MLIR = MODEL.replace("<1.0>", "<1>")


def at(text, before):
    """The position right after the first `before`, in UTF-16 code units."""
    *above, own = re.split(r"\r?\n", text[: text.index(before) + len(before)])
    return {"line": len(above), "character": len(own.encode("utf-16-le")) // 2}


def applied(text, edits):
    def offset(position):
        above = "".join(re.findall(r"[^\n]*\n", text)[: position["line"]])
        return len(above) + len(text[len(above) :].encode("utf-16-le")[: 2 * position["character"]].decode("utf-16-le"))

    for edit in reversed(edits):
        text = text[: offset(edit["range"]["start"])] + edit["newText"] + text[offset(edit["range"]["end"]) :]
    return text


class Editor:
    def __init__(self, process):
        self.process, self.messages, self.numbers = process, queue.Queue(), itertools.count(1)
        threading.Thread(target=self.listen, daemon=True).start()
        self.capabilities = self.ask("initialize", processId=None, rootUri=None, capabilities={})["capabilities"]
        self.tell("initialized")

    def listen(self):
        while header := b" ".join(iter(lambda: self.process.stdout.readline().strip(), b"")):
            self.messages.put(json.loads(self.process.stdout.read(int(header.split()[1]))))

    def send(self, body):
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def tell(self, method, id=None, **params):
        message = {"jsonrpc": "2.0", "method": method} | ({"id": id} if id else {})
        self.send(json.dumps(message | ({} if method in ("shutdown", "exit") else {"params": params})).encode())

    def wait(self, key, value):
        return next(each for each in iter(lambda: self.messages.get(timeout=120), None) if each.get(key) == value)

    def ask(self, method, **params):
        self.tell(method, id := next(self.numbers), **params)
        return self.wait("id", id)["result"]

    def published(self):
        return self.wait("method", "textDocument/publishDiagnostics")["params"]

    def open(self, text, uri="untitled:model"):
        self.file, self.text = {"uri": uri}, text
        self.tell("textDocument/didOpen", textDocument={"uri": uri, "languageId": "mlir", "version": 0, "text": text})
        return self.published()["diagnostics"]

    def change(self, version, **change):
        self.tell("textDocument/didChange", textDocument={**self.file, "version": version}, contentChanges=[change])

    def ask_at(self, method, before):
        return self.ask(f"textDocument/{method}", textDocument=self.file, position=at(self.text, before))

    def actions(self, found, **context):
        context["diagnostics"] = [found]
        actions = self.ask("textDocument/codeAction", textDocument=self.file, range=found["range"], context=context)
        return {action["title"]: applied(self.text, action["edit"]["changes"][self.file["uri"]]) for action in actions}


@pytest.fixture(scope="module")
def editor():
    """One server for all tests, which must still end as the protocol says."""
    pytest.importorskip("pygls")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-m", "qreduce", "lsp", "--stdio"], **pipes) as process:
        try:
            editor = Editor(process)
            yield editor
            editor.ask("shutdown")
            editor.tell("exit")
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_finding_and_its_fix_count_in_utf16(editor, mark, line_end):
    text, right = (mark + each.replace("\n", line_end) for each in (NOT_MLIR, MODEL))
    (found,) = editor.open(text)
    assert (found["code"], found["severity"], found["range"]["end"]) == ("not-mlir", 2, at(text, "dense<1"))
    assert editor.actions(found) == {"Replace 1 with 1.0": right}
    assert list(editor.actions(found, only=["source.fixAll"]).values()) == [right]


def test_findings_follow_the_typing(editor):
    assert editor.open(MODEL) == []
    for version, end in enumerate(range(0, len(MODEL), 50), 1):
        editor.change(version, text=MODEL[:end])
    editor.change(98, text=MODEL)
    editor.change(99, text="", range={"start": at(MODEL, "dense<1"), "end": at(MODEL, "dense<1.0")})
    last = next(each for each in iter(editor.published, None) if each["version"] == 99)
    assert [found["code"] for found in last["diagnostics"]] == ["not-mlir"]
    editor.tell("textDocument/didClose", textDocument=editor.file)
    assert editor.published()["diagnostics"] == [] and editor.ask_at("hover", "%z") is None


@pytest.mark.parametrize(
    ("before", "words"),
    [
        ("init: %z", "%zero: tensor<i32>\n```\n\nRange: 0."),
        ("reduce(%w", "Range: -128 to 127."),
        ("barrier %r", "Range: -512 to 508."),
        ("return %pair#", "Range: -512 to 508."),
        ("  %pa", "%pair#1: tensor<!quant"),
        ('😀"), %', "Stored range: -128 to 127, all that the type holds. It stands for -69 to 58.5."),
        ("stablehlo.red", "Combines the elements"),
        ("applies stable", "**stablehlo.add**"),
        ("call @w", "(tensor<4xi8>) -> tensor<4xi32>"),
        ("ignore[ord", "**order-dependent**: "),
    ],
)
def test_hover(editor, before, words):
    editor.open(MODEL)
    assert words in editor.ask_at("hover", before)["contents"]["value"]


def test_hover_on_a_finding_gives_its_rule(editor):
    editor.open(MODEL.replace("= [0]", "= [0, 0]"))
    assert "**reduce_c5**: `is_unique(dimensions)`" in editor.ask_at("hover", "stablehlo.red")["contents"]["value"]
    assert editor.ask_at("hover", "init: %z")["contents"]["value"] == "```mlir\n%zero: tensor<i32>\n```"


@pytest.mark.parametrize("text", [MODEL, MODEL.replace("across", "acr")], ids=["whole", "half-typed"])
@pytest.mark.parametrize(
    ("use", "definition"),
    [
        ("reduce(%w", "tensor<i32>\n  %w"),
        ("return %w", "{\n  %w"),
        ("%r, %q", '😀"), %q'),
        ("return %pair#0", "  %pair"),
        ("call @wi", "private @widen"),
    ],
)
def test_go_to_definition(editor, text, use, definition):
    editor.open(text)
    assert editor.ask_at("definition", use)["range"]["end"] == at(text, definition)


def test_fixes_that_change_values_and_guesses_are_offered(editor):
    (found,) = editor.open(fold(257, "i8", "i16"))
    actions = editor.actions(found)
    assert list(actions) == ["Accumulate in i32 (changes values)", "Ignore accumulator-overflow here"]
    assert editor.actions(found, only=["source.fixAll"]) == {}
    assert [editor.open(text) for text in actions.values()] == [[], []]
    (found,) = editor.open(MODEL.replace("convert", "convret"))
    assert editor.actions(found) == {"Change to stablehlo.convert": MODEL}


def test_settings_hold_and_are_read_again_on_saving(editor, tmp_path):
    settings = tmp_path / "qreduce.toml"
    settings.write_text('exclude = ["a b"]')
    assert editor.open(NOT_MLIR, (tmp_path / "a b" / "t.mlir").as_uri()) == []
    assert editor.ask_at("hover", "init: %z")
    settings.write_text("stritc = true")
    editor.tell("textDocument/didSave", textDocument=editor.file)
    assert "did you mean strict?" in editor.wait("method", "window/showMessage")["params"]["message"]
    assert len(editor.published()["diagnostics"]) == 1
    settings.write_text('ignore = ["not-mlir"]')
    assert editor.open(NOT_MLIR, editor.file["uri"]) == []


def test_a_bad_message_does_not_end_the_server(editor):
    assert editor.open("\ud800 \0 func.func @(")
    editor.send(b"{not json")
    editor.tell("textDocument/hover", position="nowhere")
    far = {"line": 999, "character": 999}
    assert editor.ask("textDocument/hover", textDocument=editor.file, position=far) is None
    assert editor.open(MODEL) == []


def test_every_half_typed_text_has_answers():
    for end in range(0, len(NOT_MLIR), 11):
        for text in (NOT_MLIR[:end], NOT_MLIR[:end] + NOT_MLIR[end + 5 :]):
            document = Document(Lines(text), Checks())
            assert not any("internal error" in found.message for found in document.findings), text
            position = document.lines.position(max(end - 2, 0))
            document.hover(*position)
            word = document.definition(*position)
            assert word is None or text.startswith(word.text, word.start), text
            for found in document.findings:
                assert all(fix.edits for fix, _ in document.fixes(found, may_change_values=True))


def test_a_range_covers_every_caller_and_is_left_out_where_nothing_is_known():
    text = """func.func private @id(%v: tensor<i8>) -> tensor<i8> { return %v : tensor<i8> }
    func.func @main(%x: tensor<i8>) {
      other.op %x
      %a = stablehlo.constant dense<3> : tensor<i8>
      %b = stablehlo.constant dense<9> : tensor<i8>
      %c = call @id(%a) : (tensor<i8>) -> tensor<i8>
      %d = call @id(%b) : (tensor<i8>) -> tensor<i8>
      return
    }"""
    document = Document(Lines(text), Checks())
    ends = [document.hover(*at(text, name).values())[0].split("\n")[-1] for name in ("%v", "%d", "%x")]
    assert ends == ["Range: 3 to 9.", "Range: 9.", "```"]


@pytest.mark.parametrize(("encoding", "units"), [("utf-8", 6), ("utf-16", 3), ("utf-32", 2)])
def test_each_position_encoding(encoding, units):
    lines = Lines("a\r\nö😀b\n", encoding)
    assert (lines.position(5), lines.offset(1, units), lines.offset(0, 9)) == ((1, units), 5, 1)


def test_without_pygls_the_command_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygls", None)
    done = command("lsp")
    assert done.status == 2 and "pip install 'qreduce[lsp]'" in done.err
