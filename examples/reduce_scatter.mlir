// Two replicas sum their bf16 vectors in f32, and each keeps one half. bf16 could not hold 257.
func.func @main() -> (tensor<2xf32>, tensor<2xf32>) {
  %first = stablehlo.constant dense<[256.0, 1.0, 2.0, 3.0]> : tensor<4xbf16>
  %second = stablehlo.constant dense<1.0> : tensor<4xbf16>
  %halves:2 = "interpreter.run_parallel"(%first, %second) {programs = [[@replica], [@replica]]}
    : (tensor<4xbf16>, tensor<4xbf16>) -> (tensor<2xf32>, tensor<2xf32>)
  return %halves#0, %halves#1 : tensor<2xf32>, tensor<2xf32>
}

func.func private @replica(%x: tensor<4xbf16>) -> tensor<2xf32> {
  %half = "stablehlo.reduce_scatter"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {scatter_dimension = 0 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
    : (tensor<4xbf16>) -> tensor<2xf32>
  return %half : tensor<2xf32>
}
