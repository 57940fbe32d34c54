// Three rows of different lengths, stored end to end. Row b is values[offsets[b]:offsets[b + 1]].
// The number of values is open, and the padded form has room for 3 in a row.
!q8 = !quant.uniform<i8:f32, 0.5:-10>
!q32 = !quant.uniform<i32:f32, 0.5>
#to_cells = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0, 1],
                               scatter_dims_to_operand_dims = [0, 1], index_vector_dim = 1>

// (B, j, D) + (B, 1, D): scatter to the padded form, add, and gather back.
func.func @main(%values: tensor<?x2xf32>, %offsets: tensor<4xi32>, %bias: tensor<3x1x2xf32>)
    -> (tensor<3x3x2xf32>, tensor<?x2xf32>) {
  %count = stablehlo.get_dimension_size %values, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
  %rows, %cells = call @places(%count, %offsets) : (tensor<i32>, tensor<4xi32>) -> (tensor<?xi32>, tensor<?x2xi32>)
  %padding = stablehlo.constant dense<0.0> : tensor<3x3x2xf32>
  %dense = "stablehlo.scatter"(%padding, %cells, %values) ({
    ^bb0(%old: tensor<f32>, %new: tensor<f32>):
      stablehlo.return %new : tensor<f32>
  }) {scatter_dimension_numbers = #to_cells}
    : (tensor<3x3x2xf32>, tensor<?x2xi32>, tensor<?x2xf32>) -> tensor<3x3x2xf32>
  %wide = stablehlo.broadcast_in_dim %bias, dims = [0, 1, 2] : (tensor<3x1x2xf32>) -> tensor<3x3x2xf32>
  %sum = stablehlo.add %dense, %wide : tensor<3x3x2xf32>
  %jagged = "stablehlo.gather"(%sum, %cells) {
    dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0, 1],
                                          start_index_map = [0, 1], index_vector_dim = 1>,
    slice_sizes = array<i64: 1, 1, 2>
  } : (tensor<3x3x2xf32>, tensor<?x2xi32>) -> tensor<?x2xf32>
  return %dense, %jagged : tensor<3x3x2xf32>, tensor<?x2xf32>
}

// The same round trip for booleans, which are padded with false.
func.func @flags(%flags: tensor<?xi1>, %offsets: tensor<4xi32>) -> (tensor<3x3xi1>, tensor<?xi1>) {
  %count = stablehlo.get_dimension_size %flags, dim = 0 : (tensor<?xi1>) -> tensor<i32>
  %rows, %cells = call @places(%count, %offsets) : (tensor<i32>, tensor<4xi32>) -> (tensor<?xi32>, tensor<?x2xi32>)
  %padding = stablehlo.constant dense<false> : tensor<3x3xi1>
  %dense = "stablehlo.scatter"(%padding, %cells, %flags) ({
    ^bb0(%old: tensor<i1>, %new: tensor<i1>):
      stablehlo.return %new : tensor<i1>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0, 1],
                                                     scatter_dims_to_operand_dims = [0, 1], index_vector_dim = 1>}
    : (tensor<3x3xi1>, tensor<?x2xi32>, tensor<?xi1>) -> tensor<3x3xi1>
  %jagged = "stablehlo.gather"(%dense, %cells) {
    dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [0, 1], index_vector_dim = 1>,
    slice_sizes = array<i64: 1, 1>
  } : (tensor<3x3xi1>, tensor<?x2xi32>) -> tensor<?xi1>
  return %dense, %jagged : tensor<3x3xi1>, tensor<?xi1>
}

// The sum of each row of 8-bit values, in a 32-bit accumulator. It needs no padded form.
func.func @row_sums(%values: tensor<?x!q8>, %offsets: tensor<4xi32>) -> tensor<3x!q32> {
  %count = stablehlo.get_dimension_size %values, dim = 0 : (tensor<?x!q8>) -> tensor<i32>
  %rows, %cells = call @places(%count, %offsets) : (tensor<i32>, tensor<4xi32>) -> (tensor<?xi32>, tensor<?x2xi32>)
  %real_zeros = stablehlo.constant dense<0.0> : tensor<3xf32>
  %zeros = stablehlo.uniform_quantize %real_zeros : (tensor<3xf32>) -> tensor<3x!q8>
  %sums = "stablehlo.scatter"(%zeros, %rows, %values) ({
    ^bb0(%a: tensor<!q32>, %b: tensor<!q32>):
      %c = stablehlo.add %a, %b : tensor<!q32>
      stablehlo.return %c : tensor<!q32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],
                                                     scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<3x!q8>, tensor<?xi32>, tensor<?x!q8>) -> tensor<3x!q32>
  return %sums : tensor<3x!q32>
}

// The row of each value, and its [row, column] in the padded form. Its row is the number of rows that end before it.
func.func private @places(%count: tensor<i32>, %offsets: tensor<4xi32>) -> (tensor<?xi32>, tensor<?x2xi32>) {
  %n = stablehlo.reshape %count : (tensor<i32>) -> tensor<1xi32>
  %three = stablehlo.constant dense<3> : tensor<1xi32>
  %shape = stablehlo.concatenate %n, %three, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %positions = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<2xi32>) -> tensor<?x3xi32>
  %ends = stablehlo.slice %offsets [1:4] : (tensor<4xi32>) -> tensor<3xi32>
  %all_ends = stablehlo.dynamic_broadcast_in_dim %ends, %shape, dims = [1]
    : (tensor<3xi32>, tensor<2xi32>) -> tensor<?x3xi32>
  %is_past = stablehlo.compare GE, %positions, %all_ends : (tensor<?x3xi32>, tensor<?x3xi32>) -> tensor<?x3xi1>
  %past = stablehlo.convert %is_past : (tensor<?x3xi1>) -> tensor<?x3xi32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %rows = stablehlo.reduce(%past init: %zero) applies stablehlo.add across dimensions = [1]
    : (tensor<?x3xi32>, tensor<i32>) -> tensor<?xi32>

  %starts = "stablehlo.gather"(%offsets, %rows) {
    dimension_numbers = #stablehlo.gather<offset_dims = [1], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 1>
  } : (tensor<4xi32>, tensor<?xi32>) -> tensor<?x1xi32>
  %one = stablehlo.constant dense<1> : tensor<1xi32>
  %column_shape = stablehlo.concatenate %n, %one, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %position = stablehlo.dynamic_iota %column_shape, dim = 0 : (tensor<2xi32>) -> tensor<?x1xi32>
  %column = stablehlo.subtract %position, %starts : tensor<?x1xi32>
  %row = stablehlo.dynamic_reshape %rows, %column_shape : (tensor<?xi32>, tensor<2xi32>) -> tensor<?x1xi32>
  %cells = stablehlo.concatenate %row, %column, dim = 1 : (tensor<?x1xi32>, tensor<?x1xi32>) -> tensor<?x2xi32>
  return %rows, %cells : tensor<?xi32>, tensor<?x2xi32>
}
