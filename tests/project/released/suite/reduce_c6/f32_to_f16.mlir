func.func @main(%input: tensor<2x3xf32>, %init: tensor<f32>) -> tensor<2xf16> {
  %result = stablehlo.reduce(%input init: %init) across dimensions = [1]
    : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf16>
    reducer(%a: tensor<f16>, %b: tensor<f16>) {
      %c = stablehlo.add %a, %b : tensor<f16>
      stablehlo.return %c : tensor<f16>
    }
  return %result : tensor<2xf16>
}
