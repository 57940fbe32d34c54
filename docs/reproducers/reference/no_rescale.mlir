// qreduce-finding 1
// illegal: result0[0] is stored 1, but only stored 2 is allowed
!qi8 = !quant.uniform<i8:f32, 1.0:0>
!qi8_2 = !quant.uniform<i8:f32, 0.5:0>
func.func @main(%input: tensor<1x!qi8>, %start: tensor<!qi8>) -> tensor<1x!qi8_2> {
  %result = "stablehlo.reduce_window"(%input, %start) ({
  ^bb0(%a: tensor<!qi8_2>, %b: tensor<!qi8_2>):
    %c = stablehlo.add %a, %b : tensor<!qi8_2>
    stablehlo.return %c : tensor<!qi8_2>
  }) {
    window_dimensions = array<i64: 1>
  } : (tensor<1x!qi8>, tensor<!qi8>) -> tensor<1x!qi8_2>
  return %result : tensor<1x!qi8_2>
}
// arg0 = dense<1> : tensor<1xi8>
// arg1 = dense<0> : tensor<i8>
// got0 = dense<1> : tensor<1xi8>
