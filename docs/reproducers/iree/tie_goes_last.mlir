// qreduce-finding 1
// illegal: result0[0] is 0, but only 1 is allowed (2 elements of result0 cannot be right)
module {
  func.func @main(%0: tensor<2xi32>, %1: tensor<1xi32>) -> (tensor<2xi32>) {
    %2 = "stablehlo.constant"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
    %3 = "stablehlo.select_and_scatter"(%0, %1, %2) ({
    ^bb0(%4: tensor<i32>, %5: tensor<i32>):
      %6 = "stablehlo.compare"(%4, %5) {comparison_direction = #stablehlo<comparison_direction GE>} : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "stablehlo.return"(%6) : (tensor<i1>) -> ()
    }, {
    ^bb0(%7: tensor<i32>, %8: tensor<i32>):
      %9 = "stablehlo.add"(%7, %8) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      "stablehlo.return"(%9) : (tensor<i32>) -> ()
    }) {window_dimensions = array<i64: 2>, window_strides = array<i64: 2>} : (tensor<2xi32>, tensor<1xi32>, tensor<i32>) -> tensor<2xi32>
    "func.return"(%3) : (tensor<2xi32>) -> ()
  }
}
// arg0 = dense<7> : tensor<2xi32>
// arg1 = dense<1> : tensor<1xi32>
// got0 = dense<[0, 1]> : tensor<2xi32>
