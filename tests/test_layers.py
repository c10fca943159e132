"""Imports point one way."""

import ast
from pathlib import Path

import paramixel

PACKAGE = Path(paramixel.__file__).parent

MAY_IMPORT = {
    "model": "",
    "actions": "model",
    "support": "model",
    "listeners": "model",
    "engine": "model actions",
    "process": "model actions engine",
    "worker": "model actions support engine process",
    "driver": "model actions engine process worker",
    "adapters.unittest": "model actions",
    "discovery": "model actions support listeners adapters.unittest",
    "adapters.dask": "model actions engine process worker driver discovery",
    "runner": "model actions support listeners engine process worker driver discovery adapters.dask",
    "supervision": "model listeners discovery runner",
    "adapters.pytest": "model actions support listeners process worker driver discovery runner supervision",
    "cli": "model actions support listeners process discovery runner supervision adapters.pytest",
    "__main__": "cli",
}


def layer_of(module):
    parts = module.split(".")[1:]
    return ".".join(parts[:2]) if parts[:1] == ["adapters"] else "".join(parts[:1])


def imports():
    for file in PACKAGE.rglob("*.py"):
        module = ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                yield module, node.module
            elif isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)


def test_the_allowed_imports_have_no_cycle():
    layers = list(MAY_IMPORT)
    for position, allowed in enumerate(MAY_IMPORT.values()):
        assert set(allowed.split()) <= set(layers[:position])


def test_each_layer_imports_only_what_it_may():
    wrong = [
        f"{module} imports {imported}"
        for module, imported in imports()
        if imported.startswith("paramixel.")
        and layer_of(module) != "__init__"
        and layer_of(imported) not in [layer_of(module), *MAY_IMPORT[layer_of(module)].split()]
    ]
    assert wrong == []


def test_the_engine_and_the_actions_touch_no_process():
    forbidden = {"os", "select", "signal", "socket", "subprocess", "multiprocessing", "threading"}
    assert [
        pair for pair in imports() if layer_of(pair[0]) in ("engine", "actions") and pair[1] in forbidden
    ] == []


def test_pytests_private_api_is_used_in_one_package():
    users = {module for module, imported in imports() if imported.startswith("_pytest")}
    assert {module.rpartition(".")[0] for module in users} == {"paramixel.adapters.pytest.private"}


def test_every_public_name_loads_and_is_known_to_type_checkers():
    tree = ast.parse((PACKAGE / "__init__.py").read_text())
    declared = {
        alias.name for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) for alias in node.names
    }
    assert declared == set(paramixel.__all__)
    assert all(getattr(paramixel, name) for name in paramixel.__all__)
