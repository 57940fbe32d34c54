"""Every exception that qreduce raises on purpose."""

from collections.abc import Sequence

from .diagnostics import Diagnostic


class Error(Exception):
    """The base of all qreduce exceptions."""


class InvalidProgram(Error):
    """The program breaks a rule. `diagnostics` lists the errors."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return "\n".join(diagnostic.render() for diagnostic in self.diagnostics)


class ParseError(InvalidProgram):
    """The text is not StableHLO."""


class CheckFailed(Error):
    """A `check` op found that its condition is false."""


class Deadlock(Error):
    """Processes wait at collectives that can never complete."""


class InputError(Error):
    """An argument, option or file does not fit the job."""


class Unsupported(Error):
    """The program may be valid, but needs something that qreduce does not run."""


class LimitExceeded(Error):
    """The job is larger than a limit allows."""


class TextError(Exception):
    """A fault at an offset of the text. It never leaves the parser, which turns it into a diagnostic."""

    def __init__(self, message: str, offset: int | None = None, label: str = "syntax", *, is_cut: bool = False) -> None:
        super().__init__(message)
        self.message, self.offset, self.label = message, offset, label
        self.is_cut = is_cut  # the text ends too early

    def at(self, offset: int) -> "TextError":
        """Give the fault a place, unless it already has a more exact one."""
        if self.offset is None:
            self.offset = offset
        return self
