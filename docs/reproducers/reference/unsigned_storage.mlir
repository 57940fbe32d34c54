// qreduce-finding 1
// illegal: result0[0] is -256.0, but only 0.0 is allowed
!qu8 = !quant.uniform<u8:f32, 1.0:128>
func.func @main(%operand: tensor<1x!qu8>) -> tensor<1xf32> {
  %result = stablehlo.uniform_dequantize %operand : (tensor<1x!qu8>) -> tensor<1xf32>
  return %result : tensor<1xf32>
}
// arg0 = dense<128> : tensor<1xui8>
// got0 = dense<-256.0> : tensor<1xf32>
