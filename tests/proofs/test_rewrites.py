import numpy as np
import pytest
import rewrite_pairs
from rewriting import compare, constant, dot, exact, op, scatter, select, texts
from support import ROOT, command

import qreduce
from qreduce.analysis.bits import same

RIGHT, WRONG = rewrite_pairs.right(32), rewrite_pairs.wrong(32)
FOR_THE_SOLVER = ["sum of extremes", "maximum that minds NaN", "mean without overflow", "one rare value"]
SLOW = ["strided argmax", "unique stores"]


def decided(name):
    signature, first, second, *options = RIGHT.get(name) or WRONG[name]
    pair, options = texts(signature, first, second), dict(*options)
    found = qreduce.diff(*pair, exact=True, **options)
    assert found.verdict == ("proved" if name in RIGHT else "differs") and found.reason.startswith(found.verdict), found
    if found.differs:
        one, other = (qreduce.run(text, *found.witness, **options)[found.result] for text in pair)
        assert not same(one, other)[found.index]


@pytest.mark.parametrize("name", [name for name in [*RIGHT, *WRONG] if name not in FOR_THE_SOLVER + SLOW])
def test_a_rewrite_is_decided_without_the_solver(name, without_solver):
    decided(name)


@pytest.mark.parametrize("name", FOR_THE_SOLVER)
def test_the_solver_takes_the_rest(name, with_solver):
    decided(name)


def test_without_the_solver_the_reason_says_how_to_get_it(without_solver):
    found = exact(*RIGHT["mean without overflow"], cases=3)
    assert (found.verdict, found.differs, found.witness) == ("undecided", False, None)
    assert "64 bits" in found.reason and "qreduce[prove]" in found.reason


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("transposed sum", "the same terms"),
        ("split float sum", "takes the order"),
        ("both zero points out of a dot", "normal form"),
        ("unsigned division by 7", "enumerating 65,536 values"),
        ("wide unsigned division by 10", "piece by piece"),
        ("zero point out of a sum", "cancelling"),
        ("convert after a maximum", "moves across a reduction"),
        ("long quantized sum", "no step can round or saturate"),
    ],
)
def test_the_reason_says_how(name, how):
    assert how in exact(*rewrite_pairs.right(64)[name]).reason


def test_a_long_sum_that_wraps_in_its_parts_is_not_proved(without_solver):
    wide, narrow = (lambda x, type=type: x.to(type).sum(1).to("i32").sum() for type in ("i32", "i16"))
    assert [exact(f"8x{count}xi8", wide, narrow).verdict for count in (256, 257)] == ["proved", "differs"]


def test_a_float_dot_has_an_order():
    signature, whole, interleaved = WRONG["float dot interleaved"]
    assert not qreduce.diff(*texts(signature, whole, interleaved), cases=12).differs
    long = exact("2x200xf32 200xf32", dot, lambda x, y: dot(x[:, :100], y[:100]) + dot(x[:, 100:], y[100:]))
    assert long.verdict == "proved"
    assert exact(signature, RIGHT["split float dot"][2], whole).verdict == "differs"


def test_one_sum_takes_one_tree():
    """Each result alone is allowed, but the first program returns the same value twice."""

    def second(x):
        return (x[0] + x[1]) + x[2], x[0] + (x[1] + x[2])

    assert exact("3xf32", lambda x: (x.sum(),) * 2, second, cases=4).verdict != "proved"


def test_only_the_first_program_may_promise_unique_indices():
    def stored(flags):
        return lambda i, u: scatter(constant(0, "i8", [4]), i, u, "add", flags)

    assert exact("2xi8 2xi8", stored("unique_indices"), stored("")).verdict == "proved"
    assert "only the second program is undefined" in exact("2xi8 2xi8", stored(""), stored("unique_indices")).reason


def test_a_function_is_known_only_to_be_one(without_solver):
    def guarded(x):
        return select(compare("EQ", x, x), op("exponential", x), x)

    assert exact("4xf16", lambda x: op("exponential", x), guarded).verdict == "proved"
    found = exact("4xf32", lambda x: op("exponential", x) * op("exponential", x), lambda x: op("exponential", x + x))
    assert found.verdict == "differs"


def test_an_input_fixes_open_sizes():
    text = "func.func @main(%x: tensor<?xi8>) -> tensor<?xi8> { return %x : tensor<?xi8> }"
    assert "give an input" in qreduce.diff(text, text, exact=True, cases=2).reason
    assert "of the shapes [3]" in qreduce.diff(text, text, np.zeros(3, np.int8), exact=True).reason


def test_the_time_runs_out_and_progress_is_told(with_solver):
    def expanded(x, y):
        return x - x / (y | 1) * (y | 1)

    told = []
    found = exact(
        "i64 i64",
        lambda x, y: x % (y | 1) ^ x * y,
        lambda x, y: expanded(x, y) ^ (x | y) * (x & y) + (x & ~y) * (~x & y),
        timeout=0.5,
        cases=1,
        progress=told.append,
    )
    assert found.verdict == "undecided" and "0.5 s" in found.reason
    assert told


@pytest.mark.parametrize("options", [{"timeout": 0}, {"timeout": float("nan")}, {"timeout": "1"}, {"rtol": 0.1}])
def test_bad_options_are_refused(options):
    with pytest.raises(qreduce.InputError, match=next(iter(options))):
        exact("i8", lambda x: x, lambda x: x, **options)


def test_the_rmsnorm_pair_is_proved():
    done = command("diff", *(ROOT / f"examples/worked/rmsnorm_{name}.mlir" for name in ("before", "after")), "--exact")
    assert (done.status, done.out.split(":")[0], done.err) == (0, "proved", "")


def test_the_command_takes_an_arithmetic_and_strict(tmp_path, without_solver):
    paths = [tmp_path / "a.mlir", tmp_path / "b.mlir"]

    def verdict(name, *flags):
        for path, text in zip(paths, texts(*RIGHT[name][:3]), strict=True):
            path.write_text(text)
        done = command("diff", *paths, *flags)
        return done.out.split(":")[0], done.status

    assert verdict("huge fixed-point sum", "--exact", "--arithmetic", "fixed-double") == ("proved", 0)
    assert verdict("rescale, rounded twice", "--exact") == ("differs", 1)
    assert verdict("mean without overflow", "--exact", "--cases", 1) == ("undecided", 0)
    assert verdict("mean without overflow", "--strict", "--cases", 1) == ("undecided", 1)
