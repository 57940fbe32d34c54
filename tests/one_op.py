"""Programs of one op, from its text and a short signature such as "2xi8 2xi8 -> 2xi8"."""

import qreduce

QUANTIZED = {
    "q": "i8:f32, 0.5:1",
    "other": "i8:f32, 2.0:-3",
    "weight": "i8:f32, 0.25",
    "wide": "i32:f32, 0.125",
    "half": "i8:f16, 0.5",
    "axis0": "i8:f32:0, {1.0, 0.5}",
    "axis1": "i8:f32:1, {1.0, 0.5}",
}


def type_of(short):
    return short if short.startswith(("!stablehlo.", "tensor<")) else f"tensor<{short}>"


def program(op, signature):
    """The op's operands are %0, %1 and so on. `!q` and the other keys of QUANTIZED are types."""
    inputs, outputs = (list(map(type_of, side.split())) for side in signature.split("->"))
    results = ", ".join(f"%r{i}" for i in range(len(outputs)))
    aliases = "".join(f"!{name} = !quant.uniform<{text}>\n" for name, text in QUANTIZED.items() if name in signature)
    parameters = ", ".join(f"%{i}: {type}" for i, type in enumerate(inputs))
    return f"""{aliases}func.func @main({parameters}) -> ({", ".join(outputs)}) {{
  {results}{" = " * bool(outputs)}{op} : ({", ".join(inputs)}) -> ({", ".join(outputs)})
  func.return {results}{" : " * bool(outputs)}{", ".join(outputs)}
}}"""


def evaluate(op, signature, *arguments):
    results = qreduce.run(program(op, signature), *arguments)
    return results[0] if len(results) == 1 else results


def elementwise(name, element, *arguments, result=None):
    """On vectors."""
    size, operands = len(arguments[0]), ", ".join(f"%{i}" for i in range(len(arguments)))
    op = f'"{name if "." in name else "stablehlo." + name}"({operands})'
    return evaluate(op, f"{f'{size}x{element} ' * len(arguments)}-> {size}x{result or element}", *arguments)
