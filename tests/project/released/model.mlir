func.func @main(%x: tensor<4xbf16>) -> (tensor<bf16>, tensor<4x!quant.uniform<i4:bf16, 0.5>>, tensor<4xf8E5M2>) {
  %zero = stablehlo.constant dense<0.0> : tensor<bf16>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<4xbf16>, tensor<bf16>) -> tensor<bf16>
  %q = stablehlo.uniform_quantize %x : (tensor<4xbf16>) -> tensor<4x!quant.uniform<i4:bf16, 0.5>>
  %narrow = stablehlo.convert %x : (tensor<4xbf16>) -> tensor<4xf8E5M2>
  return %sum, %q, %narrow : tensor<bf16>, tensor<4x!quant.uniform<i4:bf16, 0.5>>, tensor<4xf8E5M2>
}
