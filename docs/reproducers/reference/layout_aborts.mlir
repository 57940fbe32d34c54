// qreduce-finding 1
// crash: was ended by SIGABRT: LLVM ERROR: Incompatible index and shape found while flattening index
func.func @main(%x: tensor<2x2x1xf32>, %k: tensor<1x1x1xf32>) -> tensor<1x2x2xf32> {
  %r = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[f, b, 0], window = {}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x2x1xf32>, tensor<1x1x1xf32>) -> tensor<1x2x2xf32>
  return %r : tensor<1x2x2xf32>
}
// arg0 = dense<1.0> : tensor<2x2x1xf32>
// arg1 = dense<1.0> : tensor<1x1x1xf32>
