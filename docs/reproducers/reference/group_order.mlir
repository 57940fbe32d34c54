// qreduce-finding 1
// illegal: result0[0] is 0, but only 1 is allowed
func.func @process(%operand: tensor<1xi32>) -> tensor<1xi32> {
  %result = "stablehlo.all_reduce"(%operand) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    // Keeps the later value.
    stablehlo.return %b : tensor<i32>
  }) {
    replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>
  } : (tensor<1xi32>) -> tensor<1xi32>
  return %result : tensor<1xi32>
}

func.func @main(%operand_0: tensor<1xi32>, %operand_1: tensor<1xi32>) -> (tensor<1xi32>, tensor<1xi32>) {
  %result0, %result1 = "interpreter.run_parallel"(%operand_0, %operand_1) {programs = [[@process], [@process]]}
    : (tensor<1xi32>, tensor<1xi32>) -> (tensor<1xi32>, tensor<1xi32>)
  return %result0, %result1 : tensor<1xi32>, tensor<1xi32>
}
// arg0 = dense<1> : tensor<1xi32>
// arg1 = dense<0> : tensor<1xi32>
// got0 = dense<0> : tensor<1xi32>
// got1 = dense<0> : tensor<1xi32>
