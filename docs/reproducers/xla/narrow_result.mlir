// qreduce-finding 1
// illegal: result 0 is tensor<1xi32>, expected tensor<1xi64>
func.func @process(%operand: tensor<1xi32>) -> tensor<1xi64> {
  %result = "stablehlo.all_reduce"(%operand) ({
  ^bb0(%a: tensor<i64>, %b: tensor<i64>):
    %c = stablehlo.add %a, %b : tensor<i64>
    stablehlo.return %c : tensor<i64>
  }) {
    replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>
  } : (tensor<1xi32>) -> tensor<1xi64>
  return %result : tensor<1xi64>
}

func.func @main(%operand_0: tensor<1xi32>, %operand_1: tensor<1xi32>) -> (tensor<1xi64>, tensor<1xi64>) {
  %result0, %result1 = "interpreter.run_parallel"(%operand_0, %operand_1) {programs = [[@process], [@process]]}
    : (tensor<1xi32>, tensor<1xi32>) -> (tensor<1xi64>, tensor<1xi64>)
  return %result0, %result1 : tensor<1xi64>, tensor<1xi64>
}
// arg0 = dense<0> : tensor<1xi32>
// arg1 = dense<0> : tensor<1xi32>
// got0 = dense<0> : tensor<1xi32>
// got1 = dense<0> : tensor<1xi32>
