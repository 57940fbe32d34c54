// RMSNorm as reduce, reshape, broadcast and pointwise ops. Its result is split into 64 heads of 32 at the end.
!flat = tensor<1x1x2048xf32>
!heads = tensor<1x1x64x1x32xf32>

func.func @main(%x: !flat) -> !heads {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %squares = stablehlo.multiply %x, %x : !flat
  %sum = stablehlo.reduce(%squares init: %zero) applies stablehlo.add across dimensions = [2]
    : (!flat, tensor<f32>) -> tensor<1x1xf32>
  %kept = stablehlo.reshape %sum : (tensor<1x1xf32>) -> tensor<1x1x1xf32>

  %count = stablehlo.constant dense<2048.0> : tensor<1x1x1xf32>
  %epsilon = stablehlo.constant dense<1.0e-6> : tensor<1x1x1xf32>
  %mean = stablehlo.divide %kept, %count : tensor<1x1x1xf32>
  %shifted = stablehlo.add %mean, %epsilon : tensor<1x1x1xf32>
  %factor = stablehlo.rsqrt %shifted : tensor<1x1x1xf32>

  %wide = stablehlo.broadcast_in_dim %factor, dims = [0, 1, 2] : (tensor<1x1x1xf32>) -> !flat
  %normal = stablehlo.multiply %x, %wide : !flat
  %y = stablehlo.reshape %normal : (!flat) -> !heads
  return %y : !heads
}
