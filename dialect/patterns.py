"""The shapes of MLIR's names, and of the start of an op."""

from .strings import STRING

NAME = r"[\w$.\-]++"
GAP = r"(?:\s|//[^\n]*+)*+"
RESULT = rf"%{NAME}(?:\s*:\s*[0-9]+)?"
RESULTS = rf'{RESULT}(?:{GAP},{GAP}{RESULT})*+{GAP}=(?={GAP}[A-Za-z_"])'
DOTTED_OP = r"[A-Za-z_]\w*+(?:\.[\w$]++(?:-[a-z]++)*)++"
SHORT_OP = r"(?:module|return|call|call_indirect|unrealized_conversion_cast)(?![\w$.])"
# An op, not a dictionary key. `{func.return}` holds an op and `{mhlo.flag}` a key.
OP_AHEAD = rf"{STRING}\s*\(|(?:\w+\.)?return\b(?!\s*[=,])|(?:{DOTTED_OP}|{SHORT_OP})(?!\.|\s*[=,}}])"
