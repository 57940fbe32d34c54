// Normalizes quantized values with a known mean of 3 and variance of 4, and adds an offset of 1.
!q = !quant.uniform<i8:f32, 0.5>

func.func @main() -> tensor<3x1x!q> {
  %x = "stablehlo.constant"() {value = dense<[[2], [6], [14]]> : tensor<3x1xi8>} : () -> tensor<3x1x!q>
  %one = "stablehlo.constant"() {value = dense<2> : tensor<1xi8>} : () -> tensor<1x!q>
  %mean = "stablehlo.constant"() {value = dense<6> : tensor<1xi8>} : () -> tensor<1x!q>
  %variance = "stablehlo.constant"() {value = dense<8> : tensor<1xi8>} : () -> tensor<1x!q>
  %y = "stablehlo.batch_norm_inference"(%x, %one, %one, %mean, %variance)
    {epsilon = 0.0 : f32, feature_index = 1 : i64}
    : (tensor<3x1x!q>, tensor<1x!q>, tensor<1x!q>, tensor<1x!q>, tensor<1x!q>) -> tensor<3x1x!q>
  return %y : tensor<3x1x!q>
}
