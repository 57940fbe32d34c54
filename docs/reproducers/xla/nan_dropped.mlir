// qreduce-finding 1
// illegal: result0[0] is 0.0, but only nan is allowed
func.func @process(%operand: tensor<2xf32>) -> tensor<1xf32> {
  %result = "stablehlo.reduce_scatter"(%operand) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) {
    replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>,
    scatter_dimension = 0 : i64
  } : (tensor<2xf32>) -> tensor<1xf32>
  return %result : tensor<1xf32>
}

func.func @main(%operand_0: tensor<2xf32>, %operand_1: tensor<2xf32>) -> (tensor<1xf32>, tensor<1xf32>) {
  %result0, %result1 = "interpreter.run_parallel"(%operand_0, %operand_1) {programs = [[@process], [@process]]}
    : (tensor<2xf32>, tensor<2xf32>) -> (tensor<1xf32>, tensor<1xf32>)
  return %result0, %result1 : tensor<1xf32>, tensor<1xf32>
}
// arg0 = dense<[0x7FC00000, 0.0]> : tensor<2xf32>
// arg1 = dense<0.0> : tensor<2xf32>
// got0 = dense<0.0> : tensor<1xf32>
// got1 = dense<0.0> : tensor<1xf32>
