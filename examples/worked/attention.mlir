// Causal attention over 3 positions: a position may see itself and those before it.
!rows = tensor<3x2xf32>
!scores = tensor<3x3xf32>

// Right: a hidden score becomes -inf, so that its weight is exp(-inf) = 0.
func.func @main(%q: !rows, %k: !rows, %v: !rows) -> (!scores, !rows) {
  %scores, %visible = call @scores(%q, %k) : (!rows, !rows) -> (!scores, tensor<3x3xi1>)
  %minus_infinity = stablehlo.constant dense<0xFF800000> : !scores
  %masked = stablehlo.select %visible, %scores, %minus_infinity : tensor<3x3xi1>, !scores
  %weights, %y = call @attend(%masked, %v) : (!scores, !rows) -> (!scores, !rows)
  return %weights, %y : !scores, !rows
}

// Wrong: a hidden score becomes 0, so that its weight is exp(0) = 1 before the division.
func.func @multiplied(%q: !rows, %k: !rows, %v: !rows) -> (!scores, !rows) {
  %scores, %visible = call @scores(%q, %k) : (!rows, !rows) -> (!scores, tensor<3x3xi1>)
  %mask = stablehlo.convert %visible : (tensor<3x3xi1>) -> !scores
  %masked = stablehlo.multiply %scores, %mask : !scores
  %weights, %y = call @attend(%masked, %v) : (!scores, !rows) -> (!scores, !rows)
  return %weights, %y : !scores, !rows
}

func.func private @scores(%q: !rows, %k: !rows) -> (!scores, tensor<3x3xi1>) {
  %scores = stablehlo.dot_general %q, %k, contracting_dims = [1] x [1] : (!rows, !rows) -> !scores
  %query = stablehlo.iota dim = 0 : tensor<3x3xi32>
  %key = stablehlo.iota dim = 1 : tensor<3x3xi32>
  %visible = stablehlo.compare LE, %key, %query : (tensor<3x3xi32>, tensor<3x3xi32>) -> tensor<3x3xi1>
  return %scores, %visible : !scores, tensor<3x3xi1>
}

// The softmax of each row of scores, and the values that it weighs.
func.func private @attend(%scores: !scores, %v: !rows) -> (!scores, !rows) {
  %minus_infinity = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %peak = stablehlo.reduce(%scores init: %minus_infinity) applies stablehlo.maximum across dimensions = [1]
    : (!scores, tensor<f32>) -> tensor<3xf32>
  %peaks = stablehlo.broadcast_in_dim %peak, dims = [0] : (tensor<3xf32>) -> !scores
  %shifted = stablehlo.subtract %scores, %peaks : !scores
  %exp = stablehlo.exponential %shifted : !scores
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %total = stablehlo.reduce(%exp init: %zero) applies stablehlo.add across dimensions = [1]
    : (!scores, tensor<f32>) -> tensor<3xf32>
  %totals = stablehlo.broadcast_in_dim %total, dims = [0] : (tensor<3xf32>) -> !scores
  %weights = stablehlo.divide %exp, %totals : !scores
  %y = stablehlo.dot_general %weights, %v, contracting_dims = [1] x [0] : (!scores, !rows) -> !rows
  return %weights, %y : !scores, !rows
}
