// qreduce-finding 1
// illegal: result0[0] is 4294967293, but only 18446744073709551613 is allowed
func.func @process(%operand: tensor<1xi32>) -> tensor<1xui64> {
  %result = "stablehlo.all_reduce"(%operand) ({
  ^bb0(%a: tensor<ui64>, %b: tensor<ui64>):
    %c = stablehlo.add %a, %b : tensor<ui64>
    stablehlo.return %c : tensor<ui64>
  }) {
    replica_groups = dense<[[0], [1]]> : tensor<2x1xi64>
  } : (tensor<1xi32>) -> tensor<1xui64>
  return %result : tensor<1xui64>
}

func.func @main(%operand_0: tensor<1xi32>, %operand_1: tensor<1xi32>) -> (tensor<1xui64>, tensor<1xui64>) {
  %result0, %result1 = "interpreter.run_parallel"(%operand_0, %operand_1) {programs = [[@process], [@process]]}
    : (tensor<1xi32>, tensor<1xi32>) -> (tensor<1xui64>, tensor<1xui64>)
  return %result0, %result1 : tensor<1xui64>, tensor<1xui64>
}
// arg0 = dense<-3> : tensor<1xi32>
// arg1 = dense<0> : tensor<1xi32>
// got0 = dense<4294967293> : tensor<1xui64>
// got1 = dense<0> : tensor<1xui64>
