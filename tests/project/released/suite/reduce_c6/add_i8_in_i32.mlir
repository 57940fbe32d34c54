func.func @main(%input: tensor<2x4xi8>) -> tensor<2xi32> {
  %init = stablehlo.constant dense<0> : tensor<i8>
  %result = stablehlo.reduce(%input init: %init) across dimensions = [1]
    : (tensor<2x4xi8>, tensor<i8>) -> tensor<2xi32>
    reducer(%a: tensor<i32>, %b: tensor<i32>) {
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }
  return %result : tensor<2xi32>
}
