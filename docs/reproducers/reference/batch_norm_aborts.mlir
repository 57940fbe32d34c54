// qreduce-finding 1
// crash: was ended by SIGABRT: LLVM ERROR: Operation stablehlo.batch_norm_inference is unsupported at the moment. However, this operation can be decomposed into supported operations, so it is possible to transform it into supported form as a workaround. Visit https://github.com/openxla/stablehlo/issues/1571 to learn more about the workaround and the roadmap for supporting this operation.
func.func @main(%operand: tensor<1xf32>, %scale: tensor<1xf32>, %offset: tensor<1xf32>, %mean: tensor<1xf32>, %variance: tensor<1xf32>) -> tensor<1xf32> {
  %result = "stablehlo.batch_norm_inference"(%operand, %scale, %offset, %mean, %variance) {
    epsilon = 1.0 : f32,
    feature_index = 0 : i64
  } : (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1xf32>
  return %result : tensor<1xf32>
}
// arg0 = dense<0.0> : tensor<1xf32>
// arg1 = dense<0.0> : tensor<1xf32>
// arg2 = dense<0.0> : tensor<1xf32>
// arg3 = dense<0.0> : tensor<1xf32>
// arg4 = dense<1.0> : tensor<1xf32>
