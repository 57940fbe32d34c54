// qreduce-finding 1
// crash: was ended by SIGABRT: LLVM ERROR: Expected same type for an SSA register and its evaluated value
func.func @main(%input: tensor<1xi32>) -> tensor<i64> {
  %init = stablehlo.constant dense<0> : tensor<i32>
  %result = "stablehlo.reduce"(%input, %init) ({
  ^bb0(%a: tensor<i64>, %b: tensor<i64>):
    %c = stablehlo.add %a, %b : tensor<i64>
    stablehlo.return %c : tensor<i64>
  }) {
    dimensions = array<i64: 0>
  } : (tensor<1xi32>, tensor<i32>) -> tensor<i64>
  return %result : tensor<i64>
}
// arg0 = dense<0> : tensor<1xi32>
