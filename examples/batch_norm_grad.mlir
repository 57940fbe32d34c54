// The gradients of batch normalization for one quantized feature with mean 0 and variance 1.
!q = !quant.uniform<i8:f32, 0.25>

func.func @main() -> (tensor<4x1x!q>, tensor<1x!q>, tensor<1x!q>) {
  %x = "stablehlo.constant"() {value = dense<[[-4], [-4], [4], [4]]> : tensor<4x1xi8>} : () -> tensor<4x1x!q>
  %dy = "stablehlo.constant"() {value = dense<[[16], [0], [0], [0]]> : tensor<4x1xi8>} : () -> tensor<4x1x!q>
  %zero = "stablehlo.constant"() {value = dense<0> : tensor<1xi8>} : () -> tensor<1x!q>
  %one = "stablehlo.constant"() {value = dense<4> : tensor<1xi8>} : () -> tensor<1x!q>
  %dx, %dscale, %doffset = "stablehlo.batch_norm_grad"(%x, %one, %zero, %one, %dy)
    {epsilon = 0.0 : f32, feature_index = 1 : i64}
    : (tensor<4x1x!q>, tensor<1x!q>, tensor<1x!q>, tensor<1x!q>, tensor<4x1x!q>)
    -> (tensor<4x1x!q>, tensor<1x!q>, tensor<1x!q>)
  return %dx, %dscale, %doffset : tensor<4x1x!q>, tensor<1x!q>, tensor<1x!q>
}
