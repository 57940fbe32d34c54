// Each row has its own scale and zero point. 127 - -128 is 255: the subtraction does not wrap.
!rows = !quant.uniform<i8:f32:0, {0.5:-128, 2.0}>

func.func @main() -> tensor<2x2xf32> {
  %q = "stablehlo.constant"() {value = dense<[[-128, 127], [-1, 3]]> : tensor<2x2xi8>} : () -> tensor<2x2x!rows>
  %real = stablehlo.uniform_dequantize %q : (tensor<2x2x!rows>) -> tensor<2x2xf32>
  return %real : tensor<2x2xf32>
}
