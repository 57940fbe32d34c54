// qreduce-finding 1
// illegal: result0[0, 0] is 0, but only 1 is allowed
func.func @main(%input: tensor<1x2xi32>, %indices: tensor<1x2xi32>, %updates: tensor<1x2xi32>) -> tensor<1x2xi32> {
  %result = "stablehlo.scatter"(%input, %indices, %updates) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {
    scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0, 1], index_vector_dim = 1>
  } : (tensor<1x2xi32>, tensor<1x2xi32>, tensor<1x2xi32>) -> tensor<1x2xi32>
  return %result : tensor<1x2xi32>
}
// arg0 = dense<0> : tensor<1x2xi32>
// arg1 = dense<[[0, -1]]> : tensor<1x2xi32>
// arg2 = dense<[[0, 1]]> : tensor<1x2xi32>
// got0 = dense<0> : tensor<1x2xi32>
