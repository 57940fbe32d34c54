"""Literals on the command line, arguments of other types, and results that are awkward to print."""

import json

import numpy as np
import pytest
from support import assert_same_bits, command

import qreduce
from qreduce.cli import run as run_command


def identity(type):
    return f"func.func @main(%x: tensor<{type}>) -> tensor<{type}> {{ return %x : tensor<{type}> }}"


@pytest.fixture
def echo(tmp_path):
    def echo(type, *arguments):
        (tmp_path / "p.mlir").write_text(identity(type))
        return command("run", tmp_path / "p.mlir", *arguments)

    return echo


@pytest.mark.parametrize("flag", ["--input", "-i"])
@pytest.mark.parametrize(
    ("type", "literal", "value"),
    [
        ("f32", "-1.5", -1.5),
        ("f32", "-.5", -0.5),
        ("f32", "-1e3", -1000.0),
        ("f32", "-inf", "-inf"),
        ("complex<f32>", "-1+2j", [-1.0, 2.0]),
        ("2xi1", "[true, False]", [True, False]),
        ("2xui64", "[18446744073709551615, 1.0]", [2**64 - 1, 1]),
        ("2xf32", f"[{2**70}, 0.5]", [2.0**70, 0.5]),
        ("2xi8", "dense<-1> : tensor<2xi32>", [-1, -1]),
        ("2xi8", 'dense<"0x01FF"> : tensor<2xi8>', [1, -1]),
        ("2x0xi8", "[]", [[], []]),
    ],
)
def test_literals(echo, flag, type, literal, value):
    assert json.loads(echo(type, flag, literal, "--format", "json").out)["results"][0]["values"] == value


@pytest.mark.parametrize(
    ("type", "literal", "words"),
    [
        ("2xi8", "[1 2]", "neither a file nor a literal"),
        ("i8", "__import__('os').getpid()", "neither a file nor a literal"),
        ("2x2xi8", "[[1, 2], [3]]", "not a rectangular array"),
        ("2xi8", "[1, 1.5]", "holds 1.5 at [1]"),
        ("f64", "1e400", "out of range for f64"),
        ("f16", "1e6", "which f16 cannot hold"),
        ("f32", "16777217", "which f32 cannot hold"),
        ("f64", str(2**70 + 1), "cannot hold exactly"),
        ("i8", "dense<300> : tensor<i8>", "300 is out of range"),
        ("!quant.uniform<i8<-5:5>:f32, 0.5>", "6", "stored i8 integers, from -5 to 5"),
    ],
)
def test_unfit_literals(echo, type, literal, words):
    done = echo(type, "--input", literal)
    assert done.status == 2
    assert words in done.err


@pytest.mark.parametrize("order", "CF")
def test_a_large_argument_is_converted_and_faulted_at_the_right_place(order):
    x = np.asarray(np.arange(600_000).reshape(2, -1) % 100, order=order)
    assert_same_bits(qreduce.run(identity("2x?xi8"), x)[0], x.astype(np.int8))
    x[1, 299_998] = 300
    with pytest.raises(qreduce.InputError, match=r"holds 300 at \[1, 299998\]"):
        qreduce.run(identity("2x?xi8"), x)


@pytest.mark.parametrize("shape", ["2x" * 16, "6x" * 6, "999999999999x0x"])
def test_no_shape_floods_the_terminal(echo, shape):
    done = echo(f"{shape}i8", "--input", f"dense<1> : tensor<{shape}i8>")
    assert done.status == 0
    assert len(done.out) < 10_000


def test_json_of_countless_empty_rows(echo):
    (result,) = json.loads(echo("999999999999x0xi8", "--input", "[]", "--format", "json").out)["results"]
    assert (result["shape"], result["values"]) == ([999999999999, 0], [])


def test_a_fault_of_our_own_is_not_blamed_on_the_program(echo, monkeypatch):
    monkeypatch.setattr(run_command, "execute", lambda options: 1 // 0)
    done = echo("i8")
    assert done.status == 2
    assert "internal error: ZeroDivisionError" in done.err
