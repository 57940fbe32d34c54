// qreduce-finding 1
// illegal: result0[1] is 1.0, but every schedule gives from 2.0 to inf
func.func @main(%input: tensor<1xf32>) -> tensor<2xf32> {
  %init = stablehlo.constant dense<1.0> : tensor<f32>
  %result = "stablehlo.reduce_window"(%input, %init) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) {
    window_dimensions = array<i64: 2>,
    padding = dense<[[0, 2]]> : tensor<1x2xi64>
  } : (tensor<1xf32>, tensor<f32>) -> tensor<2xf32>
  return %result : tensor<2xf32>
}
// arg0 = dense<0.0> : tensor<1xf32>
// got0 = dense<1.0> : tensor<2xf32>
