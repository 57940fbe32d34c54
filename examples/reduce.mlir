// Sums each row of an i8 matrix in i32, so 400 does not wrap.
//   qreduce run examples/reduce.mlir --input '[[100, 100, 100, 100], [1, 2, 3, 4]]'
func.func @main(%x: tensor<2x4xi8>) -> tensor<2xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i8>
  %sums = stablehlo.reduce(%x init: %zero) across dimensions = [1]
    : (tensor<2x4xi8>, tensor<i8>) -> tensor<2xi32>
    reducer(%a: tensor<i32>, %b: tensor<i32>) {
      %sum = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %sum : tensor<i32>
    }
  return %sums : tensor<2xi32>
}
