"""Every label that a diagnostic can have, and the explanations of those that the standard does not number."""

from functools import cache

from ..spec import quantized_type
from ..spec.constraints import Constraint
from ..spec.registry import OPS
from .explanation import Explanation
from .lints.explanations import EXPLANATIONS as LINTS

_PROGRAM = """func.func @main(%x: tensor<2xi8>) -> tensor<2xi8> {
  %one = stablehlo.constant dense<1> : tensor<2xi8>
  %sum = stablehlo.add %x, %one : tensor<2xi8>
  return %sum : tensor<2xi8>
}"""
_GENERIC = _PROGRAM.replace(
    "stablehlo.add %x, %one : tensor<2xi8>", '"stablehlo.add"(%x, %one) : (tensor<2xi8>, tensor<2xi8>) -> tensor<2xi8>'
)
_CALL = """func.func @main(%x: tensor<2xi8>, %y: tensor<3xi8>) {
  func.call @use(%x) : (tensor<2xi8>) -> ()
  return
}
func.func private @use(%x: tensor<2xi8>) {
  return
}"""
_IOTA = """func.func @main() {
  %count = "stablehlo.iota"() {iota_dimension = 0 : i64} : () -> tensor<4xi32>
  return
}"""
_CHECK = """func.func @main(%x: tensor<2xi8>) {
  "check.expect_eq_const"(%x) {value = dense<1> : tensor<2xi8>} : (tensor<2xi8>) -> ()
  return
}"""
_SHARDED = """sdy.mesh @mesh = <["x"=2]>
func.func @main(%x: tensor<4xi8>) {
  sdy.manual_computation(%x) in_shardings=[<@mesh, [{"x"}]>] out_shardings=[] manual_axes={"x"} (%part: tensor<2xi8>) {
    sdy.return
  } : (tensor<4xi8>) -> ()
  return
}"""
_ON_GRID = "module attributes {mhlo.num_replicas = 2 : i32} {\n  func.func @main() {\n    return\n  }\n}"


def _entry(label: str, rule: str, reason: str, edit: tuple[str, str, str] | None = None) -> Explanation:
    """`edit` is a valid program, a part of it, and what breaks the rule in that part's place."""
    valid, old, new = edit or (None, "", "")
    return Explanation(label=label, rule=rule, reason=reason, valid=valid, invalid=valid and valid.replace(old, new))


_OWN = [
    _entry(
        "syntax",
        "The text follows MLIR's grammar, in generic or pretty form.",
        "Nothing else in a function can be checked until it parses. Reading goes on at the next function.",
        (_PROGRAM, "%x, %one", "%x,, %one"),
    ),
    _entry(
        "not-mlir",
        "MLIR's parser reads the text too. This is a warning.",
        "The standard's grammar, and older text, have spellings that MLIR refuses, so that no compiler takes the file.",
        (_PROGRAM.replace("i8", "f32").replace("<1>", "<1.0>"), "dense<1.0>", "dense<1>"),
    ),
    _entry(
        "invalid-type",
        "Each type is well formed, and each that a StableHLO op takes or gives is one that StableHLO has.",
        "An integer has 1, 2, 4, 8, 16, 32 or 64 bits, and a size is a number or `?`.",
        (_IOTA, "i32", "i33"),
    ),
    _entry(
        "invalid-constant",
        "A constant has the shape of its type, and each element is a value of that type.",
        "A number that does not fit would silently become another.",
        (_PROGRAM, "dense<1>", "dense<300>"),
    ),
    _entry(
        "undefined-value",
        "A value is defined before it is used, in the same region or in one around it.",
        "Ops run in the order of the text, and a region's values end with the region.",
        (_PROGRAM, "%x, %one", "%x, %two"),
    ),
    _entry(
        "redefinition",
        "A function has one definition in its module, and a value has one among those in sight.",
        "With two definitions, a use would be ambiguous.",
        (_PROGRAM, "%sum", "%one"),
    ),
    _entry(
        "type-mismatch",
        "An op states each operand's type as the value was defined.",
        "Nothing converts implicitly. In a run, it also means that a size is not what a type states.",
        (_PROGRAM, "%x: tensor<2xi8>", "%x: tensor<2xi16>"),
    ),
    _entry(
        "function-signature",
        "A function takes and returns exactly the types that it declares, and a public one has a body.",
        "Callers rely on the declaration alone.",
        (_PROGRAM, "-> tensor<2xi8>", "-> tensor<2xi32>"),
    ),
    _entry(
        "invalid-return",
        "A function ends with func.return and an op's region with stablehlo.return, and has no other.",
        "The last op says what the region computes.",
        (_PROGRAM, "  return %sum : tensor<2xi8>\n", ""),
    ),
    _entry(
        "misplaced-op",
        "Functions stand in a module, and ops in a function.",
        "Only a function can be run. A file with no function at all is a fragment, and is checked as one.",
        (_IOTA, "func.func @main() {\n", "%stray = stablehlo.iota dim = 0 : tensor<4xi32>\nfunc.func @main() {\n"),
    ),
    _entry(
        "unknown-op",
        "A name in the func or check dialect is one that it has, and a stablehlo name is no near miss of a known one.",
        "Such a name is a misspelling. A stablehlo name far from all others may be new, and gets unchecked-op.",
        (_PROGRAM, "stablehlo.add", "stablehlo.addd"),
    ),
    _entry(
        "unchecked-op",
        "The op is in qreduce's scope. This is a warning.",
        "The rest of the file is checked, but not this op, and `run` refuses a function that can reach it.",
        (_GENERIC, "stablehlo.add", "vendor.add"),
    ),
    _entry(
        "unknown-attribute",
        "An attribute with no dialect in its name is one that the op has.",
        "A misspelt optional attribute would silently get its default, so a near miss is an error. "
        "Any other is ignored, with a warning.",
        (_IOTA, ": i64}", ": i64, step = 2 : i64}"),
    ),
    _entry(
        "operand-count",
        "An op has as many operands as its signature lists.",
        "Its constraints speak of the operands by their places.",
        (_GENERIC, "(%x, %one) : (tensor<2xi8>, ", "(%x) : ("),
    ),
    _entry(
        "result-count",
        "An op has as many results as its signature lists.",
        "Its constraints speak of the results by their places.",
        (_IOTA.replace("%count = ", ""), "-> tensor<4xi32>", "-> ()"),
    ),
    _entry(
        "region-count",
        "An op has no more regions than its signature lists.",
        "Nothing would run the others.",
        (_IOTA, "() {iota", "() ({ stablehlo.return }) {iota"),
    ),
    _entry(
        "result-type",
        "A result has a type that the op's output table allows.",
        "The standard gives these rules no number.",
        (_IOTA, "4xi32", "?xi32"),
    ),
    _entry(
        "undefined-function",
        "A function that is called is in the same module.",
        "There is no linking.",
        (_CALL, "call @use", "call @other"),
    ),
    _entry(
        "call-signature",
        "A call passes and gets the types that the function declares.",
        "Nothing converts implicitly.",
        (_CALL, "(%x) : (tensor<2xi8>)", "(%y) : (tensor<3xi8>)"),
    ),
    _entry(
        "check-types",
        "A check op compares two tensors of one type.",
        "Otherwise it would compare after a broadcast or a conversion, and could pass by accident.",
        (_CHECK, "dense<1> : tensor<2xi8>", "dense<1> : tensor<1xi8>"),
    ),
    _entry(
        "invalid-sharding",
        "A sharding fits its mesh and its tensor, and a manual part has the types that the shardings give.",
        "Each device gets an equal part of each operand.",
        (_SHARDED, "%part: tensor<2xi8>", "%part: tensor<4xi8>"),
    ),
    _entry(
        "invalid-grid",
        "mhlo.num_replicas and mhlo.num_partitions are positive integers.",
        "They give the size of the process grid.",
        (_ON_GRID, "= 2", "= 0"),
    ),
    _entry(
        "missing-error",
        "With --verify-diagnostics, each expected-error comment has an error on the line that it names.",
        "A lit test of an invalid program shows nothing once the program is valid. The wording is not compared.",
    ),
    _entry(
        "foreign-format",
        "The file is a program that can be read.",
        "Bytecode, a serialized jax.export and HLO text must be whole, and need the jax extra. The exit status is 2.",
    ),
    _entry(
        "unreadable-file",
        "Each path can be read, and each folder holds a .mlir file.",
        "A file that was not checked must not look clean. The other files are still checked. The exit status is 2.",
    ),
    _entry(
        "limit-exceeded",
        "The file is within the limits on size and nesting.",
        "The message names the flag that raises the limit. The exit status is 2.",
    ),
]

EXPLANATIONS = {entry.label: entry for entry in _OWN} | LINTS


@cache
def numbered_constraints() -> dict[str, Constraint]:
    """The standard's constraints and input rules, by label."""
    tables = [quantized_type.CONSTRAINTS, *(op.constraints for op in OPS.values())]
    return {rule.label: rule for table in tables for rule in table.values() if rule.label not in EXPLANATIONS}


def rule_of(label: str) -> tuple[str, str]:
    """A label's rule, and the reason for it if one is written."""
    if label in EXPLANATIONS:
        return EXPLANATIONS[label].rule, EXPLANATIONS[label].reason
    constraint = numbered_constraints().get(label)
    return (constraint.formula, constraint.reason) if constraint else (label, "")


def all_labels() -> set[str]:
    return {*EXPLANATIONS, *numbered_constraints()}
