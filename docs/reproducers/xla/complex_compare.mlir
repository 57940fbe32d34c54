// qreduce-finding 1
// illegal: result0[0] is (1+0j), but only 0j is allowed (2 elements of result0 cannot be right)
func.func @main(%operand: tensor<2xcomplex<f32>>, %source: tensor<1xcomplex<f32>>) -> tensor<2xcomplex<f32>> {
  %init = stablehlo.constant dense<(0.0, 0.0)> : tensor<complex<f32>>
  %result = "stablehlo.select_and_scatter"(%operand, %source, %init) ({
  ^bb0(%a: tensor<complex<f32>>, %b: tensor<complex<f32>>):
    %c = stablehlo.compare GE, %a, %b : (tensor<complex<f32>>, tensor<complex<f32>>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  }, {
  ^bb0(%a: tensor<complex<f32>>, %b: tensor<complex<f32>>):
    %c = stablehlo.add %a, %b : tensor<complex<f32>>
    stablehlo.return %c : tensor<complex<f32>>
  }) {
    window_dimensions = array<i64: 2>
  } : (tensor<2xcomplex<f32>>, tensor<1xcomplex<f32>>, tensor<complex<f32>>) -> tensor<2xcomplex<f32>>
  return %result : tensor<2xcomplex<f32>>
}
// arg0 = dense<[(0.0, 0.0), (0.0, 1.0)]> : tensor<2xcomplex<f32>>
// arg1 = dense<(1.0, 0.0)> : tensor<1xcomplex<f32>>
// got0 = dense<[(1.0, 0.0), (0.0, 0.0)]> : tensor<2xcomplex<f32>>
