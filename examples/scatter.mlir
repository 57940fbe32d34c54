// Adds i8 weights into three i32 bins. Index 7 is out of bounds, so its update is skipped.
func.func @main() -> tensor<3xi32> {
  %bins = stablehlo.constant dense<0> : tensor<3xi8>
  %indices = stablehlo.constant dense<[[0], [2], [0], [7]]> : tensor<4x1xi32>
  %weights = stablehlo.constant dense<[100, 5, 100, 1]> : tensor<4xi8>
  %totals = "stablehlo.scatter"(%bins, %indices, %weights) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<
        inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<3xi8>, tensor<4x1xi32>, tensor<4xi8>) -> tensor<3xi32>
  return %totals : tensor<3xi32>
}
