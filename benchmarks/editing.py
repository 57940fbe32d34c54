"""Times what the language server does after a keystroke, on 5,000 lines of which a quarter are sums."""

import timeit

from qreduce.api.drafts import Checks
from qreduce.cli.server.document import Document
from qreduce.cli.server.lines import Lines


def model(element, zero, layers=1250):
    whole, row, scalar = (f"tensor<{shape}{element}>" for shape in ("8x300x", "8x", ""))
    lines = [f"func.func @main(%x0: {whole}) -> {whole} {{"]
    for i in range(layers):
        lines += [
            f"%zero{i} = stablehlo.constant dense<{zero}> : {scalar}",
            f"%sum{i} = stablehlo.reduce(%x{i} init: %zero{i}) applies stablehlo.add across dimensions = [1]"
            f" : ({whole}, {scalar}) -> {row}",
            f"%spread{i} = stablehlo.broadcast_in_dim %sum{i}, dims = [0] : ({row}) -> {whole}",
            f"%x{i + 1} = stablehlo.subtract %x{i}, %spread{i} : {whole}",
        ]
    return "\n".join([*lines, f"return %x{layers} : {whole}", "}"])


def report(text):
    seconds = min(timeit.repeat(lambda: Document(Lines(text), Checks()), number=1, repeat=3))
    print(f"{len(Document(Lines(text), Checks()).findings)} findings: {seconds:.2f} s")


if __name__ == "__main__":
    report(model("f32", "0.0"))
    report(model("i8", "0"))
