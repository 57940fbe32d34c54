// A small network on one 8x8 image: a convolution with two filters, max pooling, batch norm, and each channel's mean.
func.func @main(%image: tensor<1x8x8x1xf32>) -> tensor<1x2xf32> {
  // Filter 0 blurs, and filter 1 finds vertical edges.
  %filters = stablehlo.constant dense<[[[[0.06, 0.12, 0.06], [0.12, 0.25, 0.12], [0.06, 0.12, 0.06]]],
                                       [[[-0.3, 0.0, 0.3], [-0.5, 0.0, 0.5], [-0.3, 0.0, 0.3]]]]> : tensor<2x1x3x3xf32>
  %features = stablehlo.convolution(%image, %filters) dim_numbers = [b, 0, 1, f]x[o, i, 0, 1]->[b, 0, 1, f],
    window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<1x8x8x1xf32>, tensor<2x1x3x3xf32>) -> tensor<1x8x8x2xf32>

  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %pooled = "stablehlo.reduce_window"(%features, %lowest) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = stablehlo.maximum %a, %b : tensor<f32>
      stablehlo.return %c : tensor<f32>
  }) {window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 2, 2, 1>}
    : (tensor<1x8x8x2xf32>, tensor<f32>) -> tensor<1x4x4x2xf32>

  %scale = stablehlo.constant dense<[1.0, 0.75]> : tensor<2xf32>
  %offset = stablehlo.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %mean = stablehlo.constant dense<[0.5, 0.25]> : tensor<2xf32>
  %variance = stablehlo.constant dense<[0.125, 0.25]> : tensor<2xf32>
  %normal = "stablehlo.batch_norm_inference"(%pooled, %scale, %offset, %mean, %variance)
    {epsilon = 1.0e-5 : f32, feature_index = 3 : i64}
    : (tensor<1x4x4x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<1x4x4x2xf32>

  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%normal init: %zero) applies stablehlo.add across dimensions = [1, 2]
    : (tensor<1x4x4x2xf32>, tensor<f32>) -> tensor<1x2xf32>
  %count = stablehlo.constant dense<16.0> : tensor<1x2xf32>
  %y = stablehlo.divide %sum, %count : tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
