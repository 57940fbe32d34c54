// Each program is valid, and has one stablehlo.negate that a reader must find among other dialects' text.

// Blocks, switches and strings with brackets in them.
llvm.mlir.global private constant @greeting("a{b\00") {addr_space = 0 : i32}
llvm.func @choose(%k: i32 {llvm.noundef}) -> i32 attributes {passthrough = ["a", ["b", "c"]]} {
  %one = llvm.mlir.constant(1 : i32) : i32
  llvm.switch %k : i32, ^other [
    0: ^done(%one : i32)
  ]
^done(%r: i32):  // two predecessors
  llvm.return %r : i32
^other:
  %same = llvm.icmp "eq" %k, %one : i32
  llvm.br ^done(%k : i32)
}
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = stablehlo.negate %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
// -----
// Branches in a function of ours.
func.func @main(%x: tensor<4xf32>, %flip: i1) -> tensor<4xf32> {
  cf.cond_br %flip, ^flipped, ^end(%x : tensor<4xf32>)
^flipped:
  %y = stablehlo.negate %x : tensor<4xf32>
  cf.br ^end(%y : tensor<4xf32>)
^end(%r: tensor<4xf32>):
  return %r : tensor<4xf32>
}
// -----
// Ops that declare values in a syntax of their own, and compare with angle brackets.
#inside = affine_set<(d0) : (d0 - 2 >= 0, -d0 + 9 >= 0)>
func.func @main(%x: tensor<4xf32>, %n: index, %m: memref<?xf64, strided<[?], offset: ?>, 1>) -> tensor<4xf32> {
  %half = arith.constant 5.0e-01 : f64
  %wide = arith.constant 170141183460469231731687303715884105727 : i128
  affine.parallel (%i) = (0) to (symbol(%n)) {
    affine.if #inside(%i) {
      affine.store %half, %m[-%i + 9] : memref<?xf64, strided<[?], offset: ?>, 1>
    } else {
    }
  }
  %r = scf.for %i = %n to %n step %n iter_args(%carried = %x) -> (tensor<4xf32>) {
    %y = stablehlo.negate %carried : tensor<4xf32>
    scf.yield %y : tensor<4xf32>
  } {mapping = [#gpu.thread<x>]}
  scf.index_switch %n
  case 1 {
    scf.yield
  }
  default {
  }
  return %r : tensor<4xf32>
}
// -----
// A module inside another dialect's op, with layouts as encodings.
#bank = #chip.bank<dram>
#tiled = #chip.layout<(d0) -> (0, d0), <1x1>, memref<1x!chip.tile<32x32, f32>, #bank>>
module attributes {chip.grids = #chip.grids<[<"all" = 1x2>]>} {
  chip.device_module {
    builtin.module {
      chip.device @first = <shape = , ids = [0]>
      func.func @main(%x: tensor<4xf32>, %t: tensor<4xsi32, #tiled>) {
        %empty = chip.empty() : tensor<4xsi32, #tiled>
        %y = stablehlo.negate %x : tensor<4xf32>
        return
      }
    }
  }
}
// -----
// Attributes and types that no StableHLO op could have.
func.func @main(%x: tensor<4xf32>, %names: tensor<2x!text.string>, %z: tensor<2xcomplex<i8>>, %v: vector<[4]xi3>) {
  "other.op"() {names = dense<["a", "b>"]> : tensor<2x!text.string>, huge = 1.0e+100 : f32, long = 1.0 : f80,
    "two words", nested = @a::@b, call = (i1) -> (), one = distinct[0]<1 : i32>, typed = "s" : i32,
    place = loc(callsite("f"("a.py":1:2 to :5) at fused<"x">["b"]))} : () -> ()
  %y = stablehlo.negate %x : tensor<4xf32>
  return
}
// -----
// Globals, tied results, sizes in braces, and ops that drop their dialect's name.
util.global private mutable @"a/b" {policy = #util.inline.never} = dense<1.0> : tensor<4xf32>
util.func public @main(%view: !hal.buffer_view, %n: index) -> tensor<4xf32> {
  %x = util.global.load @"a/b" : tensor<4xf32>
  %weights = util.unfoldable_constant #util.byte_pattern<1> : tensor<4xf32>
  %t = hal.tensor.import %view "input" : !hal.buffer_view -> tensor<?xf32>{%n}
  %d = flow.dispatch.workgroups[%n](%t, %n) : (tensor<?xf32>{%n}, index) -> %t{%n} =
      (%part: !flow.dispatch.tensor<readwrite:tensor<?xf32>>, %size: index) {
    flow.return
  }
  %sum = linalg.map { arith.addf } ins(%x, %x : tensor<4xf32>, tensor<4xf32>) outs(%weights : tensor<4xf32>)
  %e = emitc.expression : i32 {
    %m = literal "M" : i32
    yield %m : i32
  }
  %y = stablehlo.negate %sum : tensor<4xf32>
  util.return %y : tensor<4xf32>
}
// -----
// Regions that look like attributes, names with no dialect, and values outside any function.
%size = arith.constant 4 : index
%handle = builtin.unrealized_conversion_cast %size : index to !other.handle
"other.keep"(%handle) : (!other.handle) -> ()
func.func @main(%x: tensor<4xf32>, %list: !other.list) {
  "other.scope"() ({ other.yield }, {}) : () -> ()
  other.foreach %item : !other.item in %list {
    other.continue
  }
  "consume"(%x) : (tensor<4xf32>) -> ()
  %y = stablehlo.negate %x : tensor<4xf32>
  return
}
// -----
// Shardy's ops after propagation.
sdy.mesh @mesh = <["x"=2, "y"=2]>
func.func @main(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"x", ?}p0]>}) -> tensor<4xf32> {
  %whole = sdy.all_gather [{"x"}] %x out_sharding=<@mesh, [{}]> : tensor<4xf32>
  %r = sdy.named_computation<"flip">(%whole) (%part: tensor<4xf32>) {
    %y = stablehlo.negate %part {sdy.sharding_rule = #sdy.op_sharding_rule<([i])->([i]) {i=4}>} : tensor<4xf32>
    sdy.return %y : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}
