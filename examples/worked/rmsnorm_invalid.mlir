// Invalid on purpose: the reshape was moved up, but the sum was given the operand's new shape too.
!heads = tensor<1x1x64x1x32xf32>

func.func @main(%squares: !heads) -> !heads {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%squares init: %zero) applies stablehlo.add across dimensions = [2, 3, 4]
    : (!heads, tensor<f32>) -> tensor<1x1xf32>
  %kept = stablehlo.reshape %sum : (tensor<1x1xf32>) -> !heads
  return %kept : !heads
}
