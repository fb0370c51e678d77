"""The released public interface still exists, and no model imports another.

Each line of public_names.txt has one of three forms:

    module.name                               a module, class or constant
    module.callable(first, second, *, third)  its parameters, with the keyword-only ones after *
    module.Class: first second                its attributes and properties
"""

import ast
import inspect
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest

import clinbayes

ENTRIES = Path(__file__).with_name("public_names.txt").read_text().splitlines()
NAMES = list(dict.fromkeys(entry.partition("(")[0].partition(":")[0] for entry in ENTRIES))
SIGNATURES = dict(entry.removesuffix(")").split("(") for entry in ENTRIES if "(" in entry)
ATTRIBUTES = dict(entry.split(": ") for entry in ENTRIES if ":" in entry)
MODELS = {"ebm", "signals", "tjm"}
PACKAGE_DIRECTORY = Path(clinbayes.__file__).parent


def get_public_object(name):
    # A released module such as `tables` is an attribute of the package only once it is imported.
    first, *rest = name.split(".")
    value = getattr(clinbayes, first, None) or import_module(f"clinbayes.{first}")
    for attribute in rest:
        value = getattr(value, attribute)
    return value


def list_attributes(cls):
    """Class attributes, annotated fields, and the attributes that methods assign to `self`."""
    names = set(dir(cls))
    for base in cls.__mro__:
        names.update(inspect.get_annotations(base), getattr(base, "__static_attributes__", ()))
    return names


def list_imports(path):
    """The absolute name of everything that a source file imports, lazily or not."""
    package = ".".join(path.parent.relative_to(PACKAGE_DIRECTORY.parent).parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("name", NAMES)
def test_released_name_exists_and_is_exported(name):
    get_public_object(name)
    parent_name, _, attribute = name.rpartition(".")
    parent = get_public_object(parent_name) if parent_name else clinbayes
    # Constants and methods are public without being listed in `__all__`.
    if inspect.ismodule(parent) and not attribute.isupper():
        assert attribute in parent.__all__


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_released_attributes_exist(name):
    assert set(ATTRIBUTES[name].split()) <= list_attributes(get_public_object(name))


@pytest.mark.parametrize("name", SIGNATURES)
def test_released_parameters_keep_names_and_positional_order(name):
    positional, _, keyword_only = SIGNATURES[name].replace(",", "").partition("*")
    parameters = dict(inspect.signature(get_public_object(name)).parameters)
    parameters.pop("self", None)
    actual = [p.name for p in parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
    expected = positional.split()
    assert actual[: len(expected)] == expected
    assert set(keyword_only.split()) <= set(parameters)


@pytest.mark.parametrize("package", [*sorted(MODELS), "decision", "_core"])
def test_package_imports_no_other_model(package):
    paths = sorted((PACKAGE_DIRECTORY / package).rglob("*.py"))
    assert paths
    prefixes = tuple(f"clinbayes.{model}." for model in MODELS - {package})
    for path in paths:
        assert [name for name in list_imports(path) if f"{name}.".startswith(prefixes)] == [], path
