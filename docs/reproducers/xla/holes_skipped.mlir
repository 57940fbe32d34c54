// qreduce-finding 1
// illegal: result0[0] is 1, but only 0 is allowed
func.func @main(%input: tensor<2xi32>) -> tensor<2xi32> {
  %init = stablehlo.constant dense<0> : tensor<i32>
  %result = "stablehlo.reduce_window"(%input, %init) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    // Keeps the later value.
    stablehlo.return %b : tensor<i32>
  }) {
    window_dimensions = array<i64: 2>,
    base_dilations = array<i64: 2>
  } : (tensor<2xi32>, tensor<i32>) -> tensor<2xi32>
  return %result : tensor<2xi32>
}
// arg0 = dense<[1, 0]> : tensor<2xi32>
// got0 = dense<[1, 0]> : tensor<2xi32>
