// rmsnorm_before.mlir, with the split into heads moved above the reduce. Axis 2 has become axes 2, 3 and 4.
!flat = tensor<1x1x2048xf32>
!heads = tensor<1x1x64x1x32xf32>
!one = tensor<1x1x1x1x1xf32>

func.func @main(%x: !flat) -> !heads {
  %split = stablehlo.reshape %x : (!flat) -> !heads
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %squares = stablehlo.multiply %split, %split : !heads
  %sum = stablehlo.reduce(%squares init: %zero) applies stablehlo.add across dimensions = [2, 3, 4]
    : (!heads, tensor<f32>) -> tensor<1x1xf32>
  %kept = stablehlo.reshape %sum : (tensor<1x1xf32>) -> !one

  %count = stablehlo.constant dense<2048.0> : !one
  %epsilon = stablehlo.constant dense<1.0e-6> : !one
  %mean = stablehlo.divide %kept, %count : !one
  %shifted = stablehlo.add %mean, %epsilon : !one
  %factor = stablehlo.rsqrt %shifted : !one

  %wide = stablehlo.broadcast_in_dim %factor, dims = [0, 1, 2, 3, 4] : (!one) -> !heads
  %y = stablehlo.multiply %split, %wide : !heads
  return %y : !heads
}
