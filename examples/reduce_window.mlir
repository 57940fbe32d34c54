// A padded moving sum of quantized i8, accumulated in i32. Init is the zero point, so padding adds nothing.
!in = !quant.uniform<i8:f32, 0.5:-20>
!sum = !quant.uniform<i32:f32, 0.5>

func.func @main() -> tensor<4x!sum> {
  %real = stablehlo.constant dense<[60.0, 70.0, 0.5, -3.0]> : tensor<4xf32>
  %x = stablehlo.uniform_quantize %real : (tensor<4xf32>) -> tensor<4x!in>
  %zero = "stablehlo.constant"() {value = dense<-20> : tensor<i8>} : () -> tensor<!in>
  %sums = "stablehlo.reduce_window"(%x, %zero) ({
  ^bb0(%a: tensor<!sum>, %b: tensor<!sum>):
    %sum = stablehlo.add %a, %b : tensor<!sum>
    stablehlo.return %sum : tensor<!sum>
  }) {window_dimensions = array<i64: 3>, padding = dense<[[1, 1]]> : tensor<1x2xi64>}
    : (tensor<4x!in>, tensor<!in>) -> tensor<4x!sum>
  return %sums : tensor<4x!sum>
}
