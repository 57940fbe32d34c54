// Normalizes a quantized batch of two rows. Each of the three results has a scale of its own.
!in = !quant.uniform<i8:f32, 0.5>
!out = !quant.uniform<i8:f32, 0.125>
!variance = !quant.uniform<i8:f32, 2.0:-128>

func.func @main() -> (tensor<2x2x!out>, tensor<2x!in>, tensor<2x!variance>) {
  %x = "stablehlo.constant"() {value = dense<[[2, 0], [10, 40]]> : tensor<2x2xi8>} : () -> tensor<2x2x!in>
  %scale = "stablehlo.constant"() {value = dense<2> : tensor<2xi8>} : () -> tensor<2x!in>
  %offset = "stablehlo.constant"() {value = dense<0> : tensor<2xi8>} : () -> tensor<2x!in>
  %y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %scale, %offset)
    {epsilon = 0.0 : f32, feature_index = 1 : i64}
    : (tensor<2x2x!in>, tensor<2x!in>, tensor<2x!in>) -> (tensor<2x2x!out>, tensor<2x!in>, tensor<2x!variance>)
  return %y, %mean, %variance : tensor<2x2x!out>, tensor<2x!in>, tensor<2x!variance>
}
