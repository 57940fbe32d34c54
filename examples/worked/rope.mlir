// Rotary position embedding in which each head has frequencies of its own.
// x is [position, head, feature]. Feature k turns with feature k + 2, by position * frequencies[head, k].
!half = tensor<3x2x2xf32>

func.func @main(%x: tensor<3x2x4xf32>, %frequencies: tensor<2x2xf32>) -> tensor<3x2x4xf32> {
  %position = stablehlo.iota dim = 0 : !half
  %frequency = stablehlo.broadcast_in_dim %frequencies, dims = [1, 2] : (tensor<2x2xf32>) -> !half
  %angle = stablehlo.multiply %position, %frequency : !half
  %cos = stablehlo.cosine %angle : !half
  %sin = stablehlo.sine %angle : !half

  %a = stablehlo.slice %x [0:3, 0:2, 0:2] : (tensor<3x2x4xf32>) -> !half
  %b = stablehlo.slice %x [0:3, 0:2, 2:4] : (tensor<3x2x4xf32>) -> !half
  %a_cos = stablehlo.multiply %a, %cos : !half
  %a_sin = stablehlo.multiply %a, %sin : !half
  %b_cos = stablehlo.multiply %b, %cos : !half
  %b_sin = stablehlo.multiply %b, %sin : !half
  %first = stablehlo.subtract %a_cos, %b_sin : !half
  %second = stablehlo.add %a_sin, %b_cos : !half
  %turned = stablehlo.concatenate %first, %second, dim = 2 : (!half, !half) -> tensor<3x2x4xf32>
  return %turned : tensor<3x2x4xf32>
}

// [1, 1, 2048] times [2048], with the broadcast written out.
func.func @scale(%x: tensor<1x1x2048xf32>, %w: tensor<2048xf32>) -> tensor<1x1x2048xf32> {
  %wide = stablehlo.broadcast_in_dim %w, dims = [2] : (tensor<2048xf32>) -> tensor<1x1x2048xf32>
  %y = stablehlo.multiply %x, %wide : tensor<1x1x2048xf32>
  return %y : tensor<1x1x2048xf32>
}
