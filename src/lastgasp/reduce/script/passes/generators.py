"""Takes away generators and context managers of the script's own that yield in one place."""

import ast
from collections.abc import Iterator

from lastgasp.reduce.script import syntax
from lastgasp.reduce.script.search import Search

_YIELDS = (ast.Yield, ast.YieldFrom)


def inline_generators(search: Search) -> None:
    search.repeat(_as_functions)


def _as_functions(tree: ast.Module) -> Iterator[ast.Module]:
    """What comes after the only `yield` is lost, and nothing is lazy any more."""
    for function in syntax.find(tree, ast.FunctionDef):
        yields = [node for node in syntax.walk_scope(function.body) if isinstance(node, _YIELDS)]
        at = next(
            (i for i, n in enumerate(function.body) if [getattr(n, "value", 0)] == yields), None
        )
        if at is None:
            continue
        value = yields[0].value or ast.Constant(None)
        managers = [d for d in function.decorator_list if "contextmanager" in syntax.source(d)]
        if isinstance(yields[0], ast.Yield) and not managers:
            value = ast.List([value], ast.Load())
        edit: dict[ast.AST, list[ast.AST]] = {n: [] for n in [*function.body[at:], *managers]}
        edit[function.body[at]] = [ast.Return(value)]
        for block in syntax.find(tree, ast.With) if managers else ():
            if [syntax.root_name(getattr(i.context_expr, "func", i)) for i in block.items] == [
                function.name
            ]:
                item = block.items[0]
                edit[block] = [
                    syntax.assign(item.optional_vars or "_", item.context_expr),
                    *block.body,
                ]
        yield syntax.edited(tree, edit)
