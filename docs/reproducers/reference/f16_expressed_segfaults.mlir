// qreduce-finding 1
// crash: was ended by SIGSEGV: Unsupported input element type.
!qi8 = !quant.uniform<i8:f16, 1.0:0>
func.func @main(%input: tensor<1x!qi8>, %start: tensor<!qi8>) -> tensor<1x!qi8> {
  %result = "stablehlo.reduce_window"(%input, %start) ({
  ^bb0(%a: tensor<!qi8>, %b: tensor<!qi8>):
    %c = stablehlo.subtract %a, %b : tensor<!qi8>
    stablehlo.return %c : tensor<!qi8>
  }) {
    window_dimensions = array<i64: 1>
  } : (tensor<1x!qi8>, tensor<!qi8>) -> tensor<1x!qi8>
  return %result : tensor<1x!qi8>
}
// arg0 = dense<0> : tensor<1xi8>
// arg1 = dense<0> : tensor<i8>
