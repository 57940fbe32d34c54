import argparse
import json
import struct

import ml_dtypes
import numpy as np
import pytest
from support import command

import qreduce
from qreduce.cli.inputs import read_call

DTYPES = {"float32": "F32", "bfloat16": "BF16", "float8_e4m3fn": "F8_E4M3", "int8": "I8", "bool": "BOOL"}


def safetensors(**arrays):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for key, array in arrays.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[key] = {"dtype": DTYPES[array.dtype.name], "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(dict(reversed(header.items()))).encode() + b"  "
    return struct.pack("<Q", len(text)) + text + data


def echo(*parameters):
    """A program that returns its arguments, each written as `%name: type rest`."""
    names, types = zip(*((word.rstrip(":") for word in text.split()[:2]) for text in parameters), strict=True)
    listed = ", ".join(types)
    return f"func.func @main({', '.join(parameters)}) -> ({listed}) {{ return {', '.join(names)} : {listed} }}"


def named(*names):
    return echo(*(f'%arg{i}: tensor<f32> loc("{name}")' for i, name in enumerate(names)))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives the values of the results, or the message of a run that failed."""
    monkeypatch.chdir(tmp_path)

    def run(text, *flags, weights=None):
        (tmp_path / "m.mlir").write_text(text)
        if weights is not None:
            data = (
                weights if isinstance(weights, bytes) else safetensors(**{k: np.float32(v) for k, v in weights.items()})
            )
            (tmp_path / "w.safetensors").write_bytes(data)
            flags = (*flags, "-i", "w.safetensors")
        done = command("run", "m.mlir", *flags, "--format", "json")
        assert "internal error" not in done.err
        return done.err if done.status else [result["values"] for result in json.loads(done.out)["results"]]

    return run


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("params['dense']['kernel']", "dense.kernel"),
        ("params['dense']['kernel']", "params/dense/kernel"),
        ("v['params']['layers'][0].w", "layers.0.w"),
        ("state['fc.weight']", "fc.weight"),
        ("model['fc']['kernel'].value", "fc.kernel"),
        ("params__dense____kernel__.1", "dense.kernel"),
        ("anything", "arg1"),
    ],
)
def test_a_key_finds_its_argument_and_the_others_fill_the_rest(run, name, key):
    assert run(named("x", name, "y"), "-i", "1", "-i", "3", weights={key: 2}) == [1, 2, 3]


def test_a_key_is_never_guessed(run):
    text = named("p['b']", "p['one']['b']", "p['two']['x']['b']", "p['two']['w']", "p['six']['x']['w']")
    assert run(text, "-i", "4", "-i", "5", weights={"x.b": 3, "one.b": 2, "b": 1}) == [1, 2, 3, 4, 5]
    assert "'w' fits both argument 3" in run(text, weights={"w": 1})
    assert "both fit p['b']" in run(text, weights={"b": 1, "p.b": 2})
    assert "'one.c' fits no argument of @main; did you mean p['one']['b']?" in run(text, weights={"one.c": 1})
    assert "(p['one']['b'], " in run(text, weights={"b": 1})
    assert "debug_info=True" in run(echo("%arg0: tensor<f32>"), weights={"w": 1})
    assert "'w' in w.safetensors has shape" in run(echo("%w: tensor<2xf32>"), weights={"w": 1})


def test_narrow_types_and_names_of_values(run):
    text = echo("%a.w: tensor<2xbf16>", "%b: tensor<f8E4M3FN>", "%c: tensor<1x2xi1>", "%e: tensor<0xi8>")
    arrays = {"b": np.array(448, ml_dtypes.float8_e4m3fn), "e": np.int8([]), "c": np.array([[True, False]])}
    data = safetensors(**arrays, **{"a.w": np.array([1.5, -3], ml_dtypes.bfloat16)})
    assert run(text, weights=data) == [[1.5, -3], 448, [[True, False]], []]


def test_damaged_weights_are_refused(run):
    data, text = safetensors(w=np.float32([1, 2])), echo("%w: tensor<2xf32>")
    damaged = [data[:end] for end in range(0, len(data), 9)] + [data + b"\0"]
    for old, new in [
        (b"[2]", b"[3]"),
        (b"[0, 8]", b"[1, 9]"),
        (b'"F32"', b"[321]"),
        (b"F32", b"F31"),
        (b"[2]", b"222"),
    ]:
        damaged.append(data.replace(old, new))
    for bad in damaged:
        assert "cannot read w.safetensors" in run(text, weights=bad)
    assert "--max-memory" in run(text, "--max-memory", "4", weights=data)


@pytest.mark.parametrize(
    ("type", "literal", "expected"),
    [
        ("2x2xf32", "2x2xf32=1 2.5 -3 inf", [[1, 2.5], [-3, "inf"]]),
        ("2x2xi8", "2x2xsi8=[[1 2][3,4]]", [[1, 2], [3, 4]]),
        ("2xui64", "2xui64=18446744073709551615", [2**64 - 1] * 2),
        ("2xi1", "2xi1=1 0", [True, False]),
        ("bf16", "bf16=0.5", 0.5),
        ("2xi32", "2xi32", [0, 0]),
        ("2xi16", "2xi16=@raw.bin", [1, 258]),
        ("2xi8", "2xi8=1 2 3", "lists 3 values"),
        ("2xi8", "2xi8=1 300", "holds 300"),
        ("2xi8", "2xi8=1 x", "no number"),
        ("2xi8", "2xi8=@raw.bin", "has 4 bytes"),
        ("2xi8", "999999x999999xi8=1", "--max-memory"),
    ],
)
def test_irees_spelling(run, tmp_path, type, literal, expected):
    (tmp_path / "raw.bin").write_bytes(b"\1\0\2\1")
    found = run(echo(f"%x: tensor<{type}>"), "-i", literal)
    assert expected in found if isinstance(expected, str) else found == [expected]


def test_the_official_list_of_arguments(run):
    text = echo("%a: tensor<i8>", "%b: tensor<2xi8>", "%c: tensor<complex<f32>>")
    listed = "[dense<[1, 2]> : tensor<2xi8>, dense<(1.0, 2.0)> : tensor<complex<f32>>]"
    assert run(text, "-i", "7", "--args", listed) == [7, [1, 2], [1, 2]]
    assert "write a list" in run(text, "--args", "1, 2")


@pytest.mark.parametrize(
    "element",
    [
        "i1",
        "i4",
        "ui8",
        "i64",
        "f4E2M1FN",
        "f8E8M0FNU",
        "bf16",
        "complex<f64>",
        "!quant.uniform<i8<-9:9>:f32,0.5>",
        "!quant.uniform<u16:f32:1,{0.5:9,1.0:7}>",
    ],
)
def test_a_seed_fixes_the_inputs_of_any_type(run, element):
    text = echo("%a: tensor<i8>", f"%b: tensor<8x?x{element}>")
    first, again, other = (run(text, "--random-inputs", seed) for seed in (1, 1, 2))
    assert first == again and first[1] != other[1] and np.shape(first[1])[0] == 8
    assert run(text, "--random-inputs", 1, "-i", "5") == [5, first[1]]


LAYER = """func.func private @normalise(%x: tensor<64xf32>, %v: tensor<64xf32>) -> tensor<64xf32> {
  %epsilon = stablehlo.constant dense<1.0e-5> : tensor<64xf32>
  %shifted = stablehlo.add %v, %epsilon : tensor<64xf32>
  %scale = stablehlo.rsqrt %shifted : tensor<64xf32>
  %y = stablehlo.multiply %x, %scale : tensor<64xf32>
  return %y : tensor<64xf32>
}
func.func @main(%x: tensor<900xf32>, %variance: tensor<64xf32>) -> tensor<64xf32> {
  %w = stablehlo.constant dense_resource<__elided__> : tensor<900x64xf32>
  %h = stablehlo.dot_general %x, %w, contracting_dims = [0] x [0]
    : (tensor<900xf32>, tensor<900x64xf32>) -> tensor<64xf32>
  %y = call @normalise(%h, %variance) : (tensor<64xf32>, tensor<64xf32>) -> tensor<64xf32>
  return %y : tensor<64xf32>
}"""


def test_random_weights_keep_a_layer_finite(run):
    assert "not in the text" in run(LAYER)
    assert 0.5 < np.std(run(LAYER, "--random-inputs", 0)) < 2
    assert "--max-memory" in run(LAYER, "--random-inputs", 0, "--max-memory", "1K")


def test_a_hoisted_constant_is_explained(run):
    text = echo("%c: tensor<i8> {jax.const = true}", "%x: tensor<i8>")
    assert "into argument 0 (jax.const)" in run(text, "-i", "1")
    assert "jax.export" in run(text, weights=safetensors(x=np.int8(1)))
    assert run(text, "-i", "1", "-i", "2") == [1, 2]
    assert "jax.const" in command("run", "m.mlir", "--random-inputs", 0).err


def test_two_programs_share_their_random_constants(tmp_path):
    def subtracting(file, one, other, type="tensor<3xi8>"):
        constants = [f"%{name[-1]} = stablehlo.constant dense_resource<{name}> : {type}" for name in (one, other)]
        body = "\n".join([*constants, f"%r = stablehlo.subtract %a, %b : {type}", f"return %r : {type}"])
        (tmp_path / file).write_text(f"func.func @main() -> {type} {{\n{body}\n}}")
        return tmp_path / file

    options = argparse.Namespace(input=[], random_inputs=0, function=None, replicas=None, partitions=None)
    modules, _ = read_call(options, subtracting("1.mlir", "a", "b"), subtracting("2.mlir", "b", "a"))
    first, second = (qreduce.run(module)[0].tolist() for module in modules)
    assert first == second != [0] * 3
    with pytest.raises(qreduce.InputError, match="the other lacks"):
        read_call(options, tmp_path / "1.mlir", subtracting("3.mlir", "a", "folded_b"))


def test_a_random_size_keeps_its_bound(run):
    text = "func.func @main(%x: T) -> T { return %x : T }".replace("T", "tensor<?xf32, #stablehlo.bounds<2>>")
    assert np.shape(run(text, "--random-inputs", 0)) == (1, 2)
