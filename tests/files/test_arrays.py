import io
import os
import pickle
import tracemalloc
import zipfile

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same_bits, command, tensor

import qreduce
from qreduce.dialect.limits import DEFAULT_LIMITS
from qreduce.dialect.types import SCALAR_TYPES
from qreduce.files.arrays import load_arrays, named_arrays

X = np.arange(6, dtype=np.int32).reshape(2, 3)


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return file.getvalue()


def declaring(shape):
    return saved(np.lib.format.write_array_header_1_0, {"descr": "<i4", "fortran_order": False, "shape": shape})


def encrypted(archive):
    flags = archive.index(b"PK\x01\x02") + 8
    return archive[:flags] + b"\x01" + archive[flags + 1 :]


def identity(type):
    return f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("arrays") / "x.npz"

    def load(data, role="arg", limits=DEFAULT_LIMITS):
        path.write_bytes(data)
        return load_arrays(str(path), role, limits)

    return load


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
@pytest.mark.parametrize("type", SCALAR_TYPES.values(), ids=str)
def test_every_type_in_either_byte_order_and_memory_order(load, save, type):
    values = np.array([[1, 0, 1], [0, 0, 1]]).astype(type.dtype)
    values = values + 2j if type.kind == "complex" else values
    words = values.view(f"u{values.real.itemsize}")  # ml_dtypes 0.5 cannot swap its own types
    swapped = words.byteswap().view(values.dtype.newbyteorder(">")) if values.itemsize > 1 else values
    for array in (values, np.asfortranarray(values), swapped):
        assert_same_bits(qreduce.run(identity(tensor((2, 3), type)), *load(saved(save, array)))[0], values)


@pytest.mark.parametrize("name", ["f8E5M2", "bf16", "i4", "f32"])
def test_results_load_in_numpy_and_serve_as_input(tmp_path, name):
    program, output = tmp_path / "p.mlir", tmp_path / "out.npz"
    program.write_text(identity(tensor([2], name)))
    first = command("run", program, "--input", "[-3, 2]", "--output", output)
    with np.load(output) as results:
        np.save(tmp_path / "x.npy", results["result0"])
        assert results["result0"].view(SCALAR_TYPES[name].dtype).astype(int).tolist() == [-3, 2]
    assert command("run", program, "--input", tmp_path / "x.npy") == first


def test_saved_bf16_fits_a_wider_parameter_but_unnamed_bytes_do_not(load):
    program = identity("tensor<1xf32>")
    assert qreduce.run(program, *load(saved(np.save, np.array([1.5], ml_dtypes.bfloat16))))[0] == 1.5
    eight_bits = load(saved(np.save, np.array([1.5], ml_dtypes.float8_e4m3fn)))
    with pytest.raises(qreduce.InputError, match="bytes of an unnamed type"):
        qreduce.run(program, *eight_bits)
    with pytest.raises(qreduce.InputError, match="more bits than i4"):
        qreduce.run(identity("tensor<1xi4>"), *eight_bits)


def test_keys_give_the_order(load):
    numbered = saved(np.savez, result0=-1, **{f"arg{i}": i for i in reversed(range(12))})
    assert load(numbered) == list(range(12))
    assert load(numbered, "result") == [-1]
    assert load(saved(np.savez, z=1, a=2)) == [1, 2]
    assert load(saved(np.savez)) == []
    one, two = saved(np.save, 1), saved(np.save, 2)
    folder = {"d/": b"", "d/arg1.npy": two, "__MACOSX/d/._arg1.npy": b"\0", "d/arg0.npy": one, "d/notes.txt": b""}
    assert load(zipped(folder)) == [1, 2]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


UNREADABLE = {
    "it is empty": b"",
    "neither a .npy nor a .npz": b"1, 2, 3\n",
    "it is a pickle": pickle.dumps(Trap()),
    "x.npz: it holds pickled Python objects": saved(np.save, np.array([Trap()])),
    "arg0 in .*pickled": saved(np.savez, arg0=np.array([Trap()])),
    "it holds a pickle": zipped({"archive/data.pkl": pickle.dumps(Trap())}),
    "dtype '<U1'": saved(np.save, np.array(["a"])),
    r"dtype \[\('a'": saved(np.save, np.zeros(1, [("a", "i4")])),
    "declares 24 bytes, but 23 bytes follow": saved(np.save, X)[:-1],
    "truncated, in its header": saved(np.save, X)[:20],
    "header is corrupt": declaring((-1,)),
    "more follows the array": saved(np.save, X) * 2,
    "x.npz: it is truncated or corrupt": saved(np.savez, X)[:-30],
    "Bad CRC": saved(np.savez, X).replace(X.tobytes(), X[::-1].tobytes()),
    "encrypted": encrypted(saved(np.savez, X)),
    "holds no .npy array": zipped({"a": b""}).replace(b"aPK\x05\x06", b"\0PK\x05\x06"),  # a member with no name
    "not compressed as NumPy does it": zipped({"a.npy": saved(np.save, X)}, zipfile.ZIP_BZIP2),
    "'weights' beside arg0": saved(np.savez, arg0=X, weights=X),
    "no arg1, though it has arg0, arg2": saved(np.savez, arg0=X, arg2=X),
    "same key": zipped({"a/arg0.npy": saved(np.save, X), "b/arg0.npy": saved(np.save, X)}),
}


@pytest.mark.parametrize("words", UNREADABLE)
def test_the_cause_is_named(load, words):
    with pytest.raises(qreduce.InputError, match=words):
        load(UNREADABLE[words])


@settings(max_examples=300)
@given(st.sampled_from([np.save, np.savez, np.savez_compressed]), st.data())
def test_a_damaged_file_gives_an_error_and_an_archive_never_other_values(load, save, data):
    damaged = bytearray(saved(save, X))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        arrays = load(bytes(damaged))
    except qreduce.Error:
        return
    assert save is np.save or all(np.array_equal(array, X) for array in arrays)


def peak_memory(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_the_memory_limit_comes_before_allocation_and_decompression(load):
    half = np.zeros(5 << 20, np.int8)

    def refuse(data):
        with pytest.raises(qreduce.LimitExceeded, match="--max-memory"):
            load(data, limits=qreduce.Limits(memory=8 << 20))

    for data in (
        declaring((1 << 40,)),
        zipped({"a.npy": declaring((1 << 40,))}),
        saved(np.savez_compressed, half, half),
    ):
        assert peak_memory(lambda data=data: refuse(data)) < 1 << 20


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_a_large_array_is_in_memory_once(load, save):
    data = saved(save, np.zeros(8 << 20, ">i4"))
    assert peak_memory(lambda: load(data)) < 1.2 * (32 << 20)


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_arrays_come_through_a_pipe(monkeypatch, save):
    read, write = os.pipe()
    os.write(write, saved(save, X))
    os.close(write)
    with open(read) as pipe:
        monkeypatch.setattr("sys.stdin", pipe)
        assert_same_bits(load_arrays("-", "arg", DEFAULT_LIMITS)[0], X)


def test_arrays_by_their_whole_keys_are_read_one_at_a_time(tmp_path):
    np.savez(tmp_path / "t.npz", **{"@f/%0": X, "large": np.zeros(999)})
    with named_arrays(str(tmp_path / "t.npz"), qreduce.Limits(memory=999)) as arrays:
        assert list(arrays) == ["@f/%0", "large"] and "large" in arrays and "%0" not in arrays
        assert_same_bits(arrays["@f/%0"], X)
        with pytest.raises(qreduce.LimitExceeded):
            arrays["large"]
