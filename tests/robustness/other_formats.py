"""Damaged files of the formats that are not StableHLO text, and the promises that must hold for any of them."""

import io
import json
import os
import re
import signal
import tempfile
import traceback
from pathlib import Path

import numpy as np
from robustness.mutations import SMALL, exercise, mutated

import qreduce
from qreduce.files.arrays import load_file
from qreduce.files.formats import binary_format, bytecode_of_export

_BYTES = [b"\0", b"\1", b"\x7f", b"\x80", b"\xff", b"\xff" * 4, b"\xff" * 8, b"\0" * 4, b"-1", b"1e9", b"9" * 30]
_BYTES += [b"true", b"null", b"[]", b"{}", b'""', b"()", b"[[1]]", b",", b"\\ud800", b"NaN"]
_WORD = re.compile(rb'"[^"]*"|\[[^\[\]]*\]|\([^()]*\)|\w+')
_HLO_PARTS = [
    (r"\b(?:[fsuc]\d+|bf16|pred)(?=\[)", ["f32", "s8", "u4", "s2", "s1", "pred", "c64", "f8e4m3fn", "token"]),
    (r"(?<=\[)[\d,]*(?=\])", ["", "0", "1", "2,3", "3,2", "6", "<=4", "?", "99999999999,99999999999"]),
    (r"\{[\d,]*\}", ["", "{}", "{0}", "{0,1}", "{1,0}", "{0,0}", "{1,0:T(2,128)}", "{1,0:E(4)}", "{...}"]),
    (r"(?<= )[a-z\-]+(?=\()", ["bitcast", "copy", "fusion", "topk", "tuple", "erf", "constant", "copy-start", "call"]),
]
_WORKER_SECONDS = 10


def damaged(data, other, random):
    """`data` after a few changes, some of which borrow from `other`."""
    for _ in range(random.choice((1, 1, 1, 2, 4))):
        start = random.randrange(min(len(data), random.choice((200, len(data)))) or 1)
        new = random.choice([random.choice(_BYTES), random.randbytes(1), random.choice(_WORD.findall(other) or [b""])])
        words = [word.span() for word in _WORD.finditer(data)]
        spans = [(start, start + len(new))] * 5 + [(start, start), (start, len(data))]
        start, end = random.choice(spans + [random.choice(words or spans)] * 2)
        data = data[:start] + new + data[end:]
    return data


def mutated_hlo(data, other, random):
    text = data.decode()
    pattern, stock = random.choice(_HLO_PARTS)
    if random.random() < 0.3 or not (matches := list(re.finditer(pattern, text))):
        return mutated(text, other.decode(), random).encode()
    old, new = random.choice(matches), random.choice(stock)
    if random.random() < 0.5:
        return re.sub(pattern, lambda match: new if match[0] == old[0] else match[0], text).encode()
    return (text[: old.start()] + new + text[old.end() :]).encode()


def array_files():
    arrays = {"arg0": np.arange(6, dtype=">f4").reshape(2, 3).T, "arg1": np.array([True, False])}
    streams = [io.BytesIO() for _ in range(3)]
    np.save(streams[0], arrays["arg0"])
    np.savez(streams[1], **arrays)
    np.savez_compressed(streams[2], **arrays)
    header = {
        "__metadata__": {"format": "pt"},
        "dense.kernel": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [0, 12]},
        "empty": {"dtype": "F32", "shape": [0, 3], "data_offsets": [12, 12]},
        "mask": {"dtype": "BOOL", "shape": [], "data_offsets": [12, 13]},
    }
    text = json.dumps(header).encode().ljust(400)  # with room to grow, as the header's length stays
    return [*(stream.getvalue() for stream in streams), len(text).to_bytes(8, "little") + text + bytes(13)]


def damaged_arrays(data, other, random):
    """Half of the time the file keeps its length, which a header may state, by the spaces that pad that header."""
    changed = damaged(data, other, random)
    gap = len(changed) - len(data)
    return changed.replace(b" " * (10 + gap), b" " * 10, 1) if gap > -10 and random.random() < 0.5 else changed


def exercise_arrays(data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "arrays")
        path.write_bytes(data)
        try:
            arrays = load_file(str(path), "arg", SMALL)
        except qreduce.Error as error:
            assert str(path) in str(error), "the message does not name the file"
            return "refused"
    assert sum(array.nbytes for array in (arrays.values() if isinstance(arrays, dict) else arrays)) <= SMALL.memory
    return "read"


def exercise_program(data):
    """As `files.programs.source_of`, with a fork for a worker, as a new Python takes a second to load jaxlib."""
    format = binary_format(data)
    if format == "a serialized jax.export" and (data := bytecode_of_export(data)) is None:
        return "refused"
    if format is None and not data.isascii():
        return exercise(data)
    status, text = _translated_apart(bytes(data), is_hlo=format is None)
    assert status != 1, text
    return exercise(text) if status == 0 else "refused" if status > 0 else "stopped jaxlib"


def _translated_apart(data, *, is_hlo):
    from qreduce.files.translator import translated

    reading, writing = os.pipe()
    if (worker := os.fork()) == 0:
        signal.alarm(_WORKER_SECONDS)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            status, text = 0, translated(data, is_hlo=is_hlo)
        except (qreduce.InputError, MemoryError):
            status, text = 3, ""
        except BaseException:
            status, text = 1, traceback.format_exc()
        with open(writing, "w", encoding="utf-8", errors="replace") as pipe:
            pipe.write(text)
        os._exit(status)
    os.close(writing)
    with open(reading, encoding="utf-8") as pipe:
        text = pipe.read()
    return os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]), text
