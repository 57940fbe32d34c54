// qreduce-finding 1
// illegal: result0 is stored -56, but only stored 127 is allowed, assuming that dot_general keeps its operands and sums with 24 bits or more
func.func @main(%x: tensor<1x!quant.uniform<i8:f32, 1.0>>, %y: tensor<1x!quant.uniform<i8:f32, 1.0>>) -> tensor<!quant.uniform<i8:f32, 1.0>> {
  %r = stablehlo.dot_general %x, %y, contracting_dims = [0] x [0] : (tensor<1x!quant.uniform<i8:f32, 1.0>>, tensor<1x!quant.uniform<i8:f32, 1.0>>) -> tensor<!quant.uniform<i8:f32, 1.0>>
  return %r : tensor<!quant.uniform<i8:f32, 1.0>>
}
// arg0 = dense<100> : tensor<1xi8>
// arg1 = dense<2> : tensor<1xi8>
// got0 = dense<-56> : tensor<i8>
