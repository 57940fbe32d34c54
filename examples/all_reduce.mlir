// Two replicas sum their i8 vectors in i32. The argument and the result have a row for each replica.
//   qreduce run examples/all_reduce.mlir --replicas 2 --input '[[100, 1], [100, 2]]'
func.func @main(%x: tensor<2xi8>) -> tensor<2xi32> {
  %total = "stablehlo.all_reduce"(%x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<2xi8>) -> tensor<2xi32>
  return %total : tensor<2xi32>
}
