import numpy as np
import pytest
from support import command, fold

import qreduce

TWICE = """func.func private @step(%x: tensor<2xbf16>) -> tensor<2xbf16> {
  %p = interpreter.probe %x, probe_id = "x" : tensor<2xbf16>
  %y = stablehlo.add %p, %p : tensor<2xbf16>
  return %y : tensor<2xbf16>
}
func.func @main(%a: tensor<2xbf16>) {
  %b = call @step(%a) : (tensor<2xbf16>) -> tensor<2xbf16>
  %c = call @step(%b) : (tensor<2xbf16>) -> tensor<2xbf16>
  interpreter.print %c : tensor<2xbf16>
  check.expect_serialized_eq %b, probe_id = "x", iter = 1 : tensor<2xbf16>
  return
}"""


def test_a_check_compares_with_the_right_turn():
    assert qreduce.run(TWICE, [1, 2]) == []
    for turn, words in ((0, r"saved 1\.0 at \[0\], not 2\.0"), (2, "saved nothing")):
        with pytest.raises(qreduce.CheckFailed, match=f":10:3: .*{words}"):
            qreduce.run(TWICE.replace("iter = 1", f"iter = {turn}"), [1, 2])


def test_probes_are_saved_for_a_later_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.mlir").write_text(TWICE)
    for _ in range(2):
        done = command("run", "m.mlir", "-i", "[1, 2]", "--probe-output-dir", "out")
        assert done == (0, "%c: tensor<2xbf16>\n  [4.0, 8.0]\nno results\n", "")
    rows = (tmp_path / "out/index.csv").read_text().splitlines()
    assert rows == ["x,tensor<2xbf16>,out/probe1.npy", "x,tensor<2xbf16>,out/probe2.npy"]
    assert np.load("out/probe2.npy").shape == (2,)
    (tmp_path / "c.mlir").write_text(f"func.func @main(%b: tensor<2xbf16>) {{\n{TWICE.splitlines()[9]}\n return }}")
    statuses = [command("run", "c.mlir", "-i", x, "--probe-output-dir", "out").status for x in ("[2, 4]", "[1, 2]")]
    assert statuses == [0, 1]


def test_a_check_that_nothing_would_see_is_refused():
    check = 'check.expect_serialized_eq %c, probe_id = "c" : tensor<i8>\n stablehlo.return'
    with pytest.raises(qreduce.Unsupported, match="works on scalars"):
        qreduce.run(fold(2, "i8").replace("stablehlo.return", check), [1, 2])
