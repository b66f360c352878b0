"""Imports point down the layers, and never round a circle."""

import ast
from graphlib import TopologicalSorter

from support import ROOT

LAYERS = ["decoding", "storage", "transforms", "pipelines"]
MODULES = {
    path.relative_to(ROOT).with_suffix("").parts: path for layer in LAYERS for path in (ROOT / layer).rglob("*.py")
}


def imported_by(module):
    """Late imports, inside functions, count too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*module[: -node.level], *filter(None, (node.module or "").split(".")))
            for name in node.names:
                candidates = [(*base, name.name), (*base, name.name, "__init__"), base, (*base, "__init__")]
                yield next(each for each in candidates if each in MODULES)


def test_imports_point_down_and_make_no_circle():
    graph = {module: set(imported_by(module)) for module in MODULES}
    upward = [(one, other) for one in graph for other in graph[one] if LAYERS.index(other[0]) > LAYERS.index(one[0])]
    assert upward == []
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)
