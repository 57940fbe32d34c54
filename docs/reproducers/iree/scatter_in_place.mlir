// qreduce-finding 1
// illegal: result1[0] is 1, but only 0 is allowed
func.func @main(%x: tensor<2xi32>, %i: tensor<1x1xi32>, %u: tensor<1xi32>) -> (tensor<2xi32>, tensor<2xi32>) {
  %r = "stablehlo.scatter"(%x, %i, %u) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (tensor<2xi32>, tensor<1x1xi32>, tensor<1xi32>) -> tensor<2xi32>
  return %r, %x : tensor<2xi32>, tensor<2xi32>
}
// arg0 = dense<0> : tensor<2xi32>
// arg1 = dense<0> : tensor<1x1xi32>
// arg2 = dense<1> : tensor<1xi32>
// got0 = dense<[1, 0]> : tensor<2xi32>
// got1 = dense<[1, 0]> : tensor<2xi32>
