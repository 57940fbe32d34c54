// qreduce-finding 1
// crash: compiled, but failed to run: INVALID_ARGUMENT: Min reductions not supported for complex types
func.func @process(%operand: tensor<2xcomplex<f32>>) -> tensor<1xcomplex<f32>> {
  %result = "stablehlo.reduce_scatter"(%operand) ({
  ^bb0(%a: tensor<complex<f32>>, %b: tensor<complex<f32>>):
    %c = stablehlo.minimum %a, %b : tensor<complex<f32>>
    stablehlo.return %c : tensor<complex<f32>>
  }) {
    replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>,
    scatter_dimension = 0 : i64
  } : (tensor<2xcomplex<f32>>) -> tensor<1xcomplex<f32>>
  return %result : tensor<1xcomplex<f32>>
}

func.func @main(%operand_0: tensor<2xcomplex<f32>>, %operand_1: tensor<2xcomplex<f32>>) -> (tensor<1xcomplex<f32>>, tensor<1xcomplex<f32>>) {
  %result0, %result1 = "interpreter.run_parallel"(%operand_0, %operand_1) {programs = [[@process], [@process]]}
    : (tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>) -> (tensor<1xcomplex<f32>>, tensor<1xcomplex<f32>>)
  return %result0, %result1 : tensor<1xcomplex<f32>>, tensor<1xcomplex<f32>>
}
// arg0 = dense<(0.0, 0.0)> : tensor<2xcomplex<f32>>
// arg1 = dense<(0.0, 0.0)> : tensor<2xcomplex<f32>>
