// network_float.mlir in 8 bits, for pixels from 0 to 1. Only the mean's sum is wider.
!pixel = !quant.uniform<i8:f32, 0.004:-128>
!weight = !quant.uniform<i8<-127:127>:f32:0, {0.002, 0.004}>
!feature = !quant.uniform<i8:f32, 0.01>
!parameter = !quant.uniform<i8:f32, 0.015625>
!normal = !quant.uniform<i8:f32, 0.03>
!sum = !quant.uniform<i32:f32, 0.03>
!count = !quant.uniform<i32:f32, 1.0>
!mean = !quant.uniform<i32:f32, 0.001875>

func.func @main(%image: tensor<1x8x8x1xf32>) -> tensor<1x2xf32> {
  %pixels = stablehlo.uniform_quantize %image : (tensor<1x8x8x1xf32>) -> tensor<1x8x8x1x!pixel>
  %filters = stablehlo.constant() {value = dense<[[[[30, 60, 30], [60, 125, 60], [30, 60, 30]]],
    [[[-75, 0, 75], [-125, 0, 125], [-75, 0, 75]]]]> : tensor<2x1x3x3xi8>} : () -> tensor<2x1x3x3x!weight>
  %features = stablehlo.convolution(%pixels, %filters) dim_numbers = [b, 0, 1, f]x[o, i, 0, 1]->[b, 0, 1, f],
    window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<1x8x8x1x!pixel>, tensor<2x1x3x3x!weight>) -> tensor<1x8x8x2x!feature>

  %lowest = stablehlo.constant() {value = dense<-128> : tensor<i8>} : () -> tensor<!feature>
  %pooled = "stablehlo.reduce_window"(%features, %lowest) ({
    ^bb0(%a: tensor<!feature>, %b: tensor<!feature>):
      %c = stablehlo.maximum %a, %b : tensor<!feature>
      stablehlo.return %c : tensor<!feature>
  }) {window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 2, 2, 1>}
    : (tensor<1x8x8x2x!feature>, tensor<!feature>) -> tensor<1x4x4x2x!feature>

  %scale = stablehlo.constant() {value = dense<[64, 48]> : tensor<2xi8>} : () -> tensor<2x!parameter>
  %offset = stablehlo.constant() {value = dense<[32, 16]> : tensor<2xi8>} : () -> tensor<2x!parameter>
  %mean = stablehlo.constant() {value = dense<[32, 16]> : tensor<2xi8>} : () -> tensor<2x!parameter>
  %variance = stablehlo.constant() {value = dense<[8, 16]> : tensor<2xi8>} : () -> tensor<2x!parameter>
  %normal = "stablehlo.batch_norm_inference"(%pooled, %scale, %offset, %mean, %variance)
    {epsilon = 1.0e-5 : f32, feature_index = 3 : i64}
    : (tensor<1x4x4x2x!feature>, tensor<2x!parameter>, tensor<2x!parameter>, tensor<2x!parameter>, tensor<2x!parameter>)
    -> tensor<1x4x4x2x!normal>

  %zero = stablehlo.constant() {value = dense<0> : tensor<i8>} : () -> tensor<!normal>
  %sum = "stablehlo.reduce"(%normal, %zero) ({
    ^bb0(%a: tensor<!sum>, %b: tensor<!sum>):
      %c = stablehlo.add %a, %b : tensor<!sum>
      stablehlo.return %c : tensor<!sum>
  }) {dimensions = array<i64: 1, 2>} : (tensor<1x4x4x2x!normal>, tensor<!normal>) -> tensor<1x2x!sum>
  %count = stablehlo.constant() {value = dense<16> : tensor<1x2xi32>} : () -> tensor<1x2x!count>
  %average = stablehlo.divide %sum, %count : (tensor<1x2x!sum>, tensor<1x2x!count>) -> tensor<1x2x!mean>
  %y = stablehlo.uniform_dequantize %average : (tensor<1x2x!mean>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
