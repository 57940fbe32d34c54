"""The files in released/ were written by version 0.1.0, but for model.mlir. They must open whole, and never change."""

import json
import shutil
from pathlib import Path

import numpy as np
from support import command

import qreduce

RELEASED = Path(__file__).with_name("released")
MODEL, X = RELEASED / "model.mlir", "[1.5, -2, 0.25, 9]"


def contents(path):
    with np.load(path) as arrays:
        return {key: (array.dtype, array.shape, array.tobytes()) for key, array in arrays.items()}


def test_results_are_a_claim():
    done = command("judge", MODEL, "-i", X, "--claim", RELEASED / "results.npz")
    assert done.status == 0 and done.out.startswith("legal")


def test_results_and_traces_are_still_written_so(tmp_path):
    assert command("run", MODEL, "-i", X, "-o", tmp_path / "results.npz", "--trace", tmp_path / "trace.npz").status == 0
    for name in ("results.npz", "trace.npz"):
        assert contents(RELEASED / name).items() <= contents(tmp_path / name).items()


def test_a_witness_is_an_input():
    done = command("run", MODEL, "-i", RELEASED / "witness.npz", "--format", "json")
    assert [result["values"] for result in json.loads(done.out)["results"]] == [4, [2] * 4, [1] * 4]


def test_a_suite_holds_and_can_be_added_to(tmp_path):
    suite = shutil.copytree(RELEASED / "suite", tmp_path / "suite")
    before = json.loads((suite / "manifest.json").read_text())
    invalid, valued = before["cases"]
    assert invalid["label"] in [found.label for found in qreduce.verify(suite / invalid["program"])]
    values = suite / valued["values"]
    assert command("judge", suite / valued["program"], "-i", values, "--claim", values).out.startswith("legal")
    assert command("conform", invalid["id"], valued["id"], "--export", suite).status == 0
    after = json.loads((suite / "manifest.json").read_text())
    assert before.keys() <= after.keys() and before["sha256"].keys() <= after["sha256"].keys()
    assert all(old.keys() <= new.keys() for old, new in zip(before["cases"], after["cases"], strict=True))


def test_a_finding_replays_and_its_folder_can_be_used_again(tmp_path):
    folder = shutil.copytree(RELEASED / "findings", tmp_path / "findings")
    (finding,) = json.loads((folder / "manifest.json").read_text())["findings"]
    assert command("fuzz", "--backend", "qreduce", "--replay", folder / finding["program"]).status == 0
    assert command("run", folder / finding["program"], "-i", folder / finding["values"]).status == 0
    assert command("fuzz", "reduce", "--backend", "qreduce", "--cases", "1", "-o", folder).status == 0
