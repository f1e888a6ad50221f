"""%%mssample, for IPython and Jupyter."""

from __future__ import annotations

import argparse
import ast
import shlex
import sys
from typing import Any, NoReturn

from ._errors import Error
from ._optional import need
from ._sampler import Sampler


def _refuse(cause: str) -> NoReturn:
    raise need("IPython.core.error", "%%mssample").UsageError(f"%%mssample: {cause}") from None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _refuse(message)


def _parser() -> _Parser:
    parser = _Parser(
        prog="%%mssample",
        description="Runs the cell under a Sampler, and shows its summary.",
        add_help=False,
        allow_abbrev=False,
    )
    parser.add_argument("name", nargs="?", help="keep the Sampler in this variable")
    parser.add_argument("-i", "--interval", metavar="TIME", help="the time between samples")
    parser.add_argument("-o", "--output", metavar="FILE", help="also write a recording")
    parser.add_argument("--config", metavar="FILE", help="a YAML file")
    parser.add_argument("--inspect", metavar="LEVEL", help="off, waits or all")
    parser.add_argument("--plot", action="store_true", help="also draw it")
    return parser


def _compile(shell: Any, cell: str) -> tuple[Any, Any]:
    """The cell's statements, and the expression that ends it. Lines count from the magic's."""
    source = "\n" * (1 + len(cell) - len(cell.lstrip("\n"))) + shell.transform_cell(cell)
    file = shell.compile.cache(source, shell.execution_count)
    tree = shell.transform_ast(shell.compile.ast_parse(source, file))
    has_value = tree.body and isinstance(tree.body[-1], ast.Expr)
    last = ast.Expression(tree.body.pop().value) if has_value else "None"
    return shell.compile(tree, file, "exec"), shell.compile(last, file, "eval")


def _run_cell(shell: Any, line: str, cell: str) -> Any:
    try:
        options = vars(_parser().parse_args(shlex.split(line, comments=True)))
    except ValueError as error:  # an open quote
        _refuse(str(error))
    name, wants_plot = options.pop("name"), options.pop("plot")
    if name and not name.isidentifier():
        _refuse(f"{name!r} can't be the name of a variable")
    if wants_plot:
        need("matplotlib.pyplot", "--plot")  # before the cell's time is spent
    statements, last = _compile(shell, cell)
    try:
        sampler = Sampler(**options)
    except Error as error:
        _refuse(str(error))
    # A cell that fails or is interrupted gets its summary too: that is how a hang is explained.
    try:
        with sampler:
            exec(statements, shell.user_global_ns, shell.user_ns)
            return eval(last, shell.user_global_ns, shell.user_ns)
    finally:
        if name:
            shell.user_ns[name] = sampler
        display = need("IPython.display", "%%mssample").display
        display(sampler)
        if wants_plot:
            display(sampler.plot())


def load_ipython_extension(shell: Any) -> None:
    """Adds %%mssample. `%load_ext mssample` calls this, and so does an import in IPython."""

    def mssample(line: str, cell: str) -> Any:
        return _run_cell(shell, line, cell)

    mssample.__doc__ = _parser().format_help()
    shell.register_magic_function(mssample, "cell")


def offer_magic() -> None:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if shell is not None:
        load_ipython_extension(shell)
