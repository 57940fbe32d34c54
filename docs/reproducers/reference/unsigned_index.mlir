// qreduce-finding 1
// illegal: result0[0, 199] is 0, but only 1 is allowed
func.func @main(%input: tensor<1x200xi32>, %indices: tensor<1x2xui8>, %updates: tensor<1xi32>) -> tensor<1x200xi32> {
  %result = "stablehlo.scatter"(%input, %indices, %updates) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {
    scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0, 1], scatter_dims_to_operand_dims = [0, 1], index_vector_dim = 1>
  } : (tensor<1x200xi32>, tensor<1x2xui8>, tensor<1xi32>) -> tensor<1x200xi32>
  return %result : tensor<1x200xi32>
}
// arg0 = dense<0> : tensor<1x200xi32>
// arg1 = dense<[[0, 199]]> : tensor<1x2xui8>
// arg2 = dense<1> : tensor<1xi32>
// got0 = dense<0> : tensor<1x200xi32>
