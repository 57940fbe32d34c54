// A quantized sum with no room to grow: valid, but its result depends on the order.
//   qreduce orders examples/saturating_sum.mlir --input '[100, 100, -100, -100]'
!q = !quant.uniform<i8:f32, 0.5>

func.func @main(%x: tensor<4x!q>) -> tensor<!q> {
  %zero = "stablehlo.constant"() {value = dense<0> : tensor<i8>} : () -> tensor<!q>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
    : (tensor<4x!q>, tensor<!q>) -> tensor<!q>
  return %sum : tensor<!q>
}
