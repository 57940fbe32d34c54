import io

import pytest
from support import command, fold

import qreduce

SUM = "// Größe\n" + fold(4, "i8", "i32")
SAVED = {
    **{name: SUM.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "latin-1": SUM.encode("latin-1"),
    "shift-jis": SUM.replace("Größe", "合計").encode("shift-jis"),
    "crlf": SUM.replace("\n", "\r\n").encode("utf-16"),
    "cr": SUM.replace("\n", "\r").encode(),
    "tabs": SUM.replace(" ", "\t").rstrip().encode(),
    "no-break spaces": SUM.replace(" ", "\xa0").encode(),
    "a NUL in a comment": SUM.replace("Größe", "\0").encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_the_way_a_file_is_saved_changes_nothing(name, tmp_path):
    path = tmp_path / "café (copy 2).mlir"
    path.write_bytes(SAVED[name])
    assert qreduce.run(path, [100] * 4)[0] == 400


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_lines_and_columns_are_the_editors(line_end):
    text = SUM.replace("%a, %b :", "%a, %q :").replace("\n", line_end)
    assert [(found.line, found.column) for found in qreduce.verify(text.encode("utf-8-sig"))] == [(5, 25)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "latin-1"])
def test_a_file_of_several_megabytes(encoding, tmp_path, monkeypatch):
    data = (f"//{'x' * 3_000_000}\n{SUM}").encode(encoding)
    (tmp_path / "p.mlir").write_bytes(data)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    for path in (tmp_path / "p.mlir", "-"):
        assert command("run", path, "--input", "[1, 2, 3, 4]").out.endswith(" 10\n")


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAVED["crlf"])))
    assert command("run", "-", "--input", "[1, 2, 3, 4]") == (0, "result0: tensor<i32>\n  10\n", "")


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path, words in ((tmp_path / "none.mlir", "No such file"), (tmp_path, "Is a directory")):
        done = command("run", path)
        assert done.status == 2
        assert f"cannot read {path}: {words}" in done.err


def test_one_bad_file_does_not_stop_lint(tmp_path):
    (tmp_path / "a.mlir").write_bytes(b"ML\xefR\0")
    (tmp_path / "b.mlir").symlink_to("nowhere")
    (tmp_path / "c.mlir").write_text("module {" * 1000)
    (tmp_path / "d.mlir").write_bytes(SUM.replace("i64: 0", "i64: 3").encode())
    done = command("lint", tmp_path)
    assert done.status == 2
    assert all(
        f"[{label}]" in done.out for label in ("foreign-format", "unreadable-file", "limit-exceeded", "reduce_c4")
    )
