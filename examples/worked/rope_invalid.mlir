// Invalid on purpose: the operands of the multiply have different ranks.
func.func @scale(%x: tensor<1x1x2048xf32>, %w: tensor<2048xf32>) -> tensor<1x1x2048xf32> {
  %y = stablehlo.multiply %x, %w : (tensor<1x1x2048xf32>, tensor<2048xf32>) -> tensor<1x1x2048xf32>
  return %y : tensor<1x1x2048xf32>
}
