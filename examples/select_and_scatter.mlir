// The gradient of max pooling. The first two windows pick the 9, so its gradient of 200 needs more than i8.
func.func @main() -> tensor<4xi32> {
  %x = stablehlo.constant dense<[1, 9, 3, 4]> : tensor<4xi8>
  %gradient = stablehlo.constant dense<[100, 100, 7]> : tensor<3xi8>
  %zero = stablehlo.constant dense<0> : tensor<i8>
  %routed = "stablehlo.select_and_scatter"(%x, %gradient, %zero) ({
  ^bb0(%a: tensor<i8>, %b: tensor<i8>):
    %keeps_first = stablehlo.compare GE, %a, %b : (tensor<i8>, tensor<i8>) -> tensor<i1>
    stablehlo.return %keeps_first : tensor<i1>
  }, {
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {window_dimensions = array<i64: 2>} : (tensor<4xi8>, tensor<3xi8>, tensor<i8>) -> tensor<4xi32>
  return %routed : tensor<4xi32>
}
