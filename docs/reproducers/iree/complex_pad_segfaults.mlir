// qreduce-finding 1
// crash: was ended by SIGSEGV
func.func @main(%x: tensor<2xcomplex<f32>>) -> tensor<3xcomplex<f32>> {
  %z = stablehlo.constant dense<(1.0, 0.0)> : tensor<complex<f32>>
  %r = stablehlo.pad %x, %z, low = [0], high = [1], interior = [0] : (tensor<2xcomplex<f32>>, tensor<complex<f32>>) -> tensor<3xcomplex<f32>>
  return %r : tensor<3xcomplex<f32>>
}
// arg0 = dense<[(0.0, 0.0), (1.0, 0.0)]> : tensor<2xcomplex<f32>>
