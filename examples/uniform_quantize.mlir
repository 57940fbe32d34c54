// Ties round to even, and a value past the stored range saturates.
!q = !quant.uniform<i8:f32, 0.5:10>

func.func @main() -> tensor<4x!q> {
  %real = stablehlo.constant dense<[0.25, 0.75, -1.0, 100.0]> : tensor<4xf32>
  %q = stablehlo.uniform_quantize %real : (tensor<4xf32>) -> tensor<4x!q>
  return %q : tensor<4x!q>
}
