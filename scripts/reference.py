"""Configure griffe2md to write a reference entry for each public function and class.

`python scripts/reference.py` lists the functions and methods whose docstrings lack a section.
"""

import ast
import doctest
import inspect
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import groupby
from typing import Any

import griffe
import griffe2md

from environment import ROOT

MODULES = (
    *("", "ebm", "signals", "tjm", "decision"),
    *("datasets", "case_study", "synthetic", "style", "exercises"),
)
TEMPLATES = griffe2md.prepare_env()
TEMPLATE_OPTIONS = {"members": False, "summary": False, "show_bases": False}
MEMBER_LINK = re.compile(r"\[([^\[\]]+)\]\(#[^)]*\)")

type Definition = griffe.Object | griffe.Alias


@cache
def load_package() -> griffe.Module:
    return griffe.load(
        "clinbayes",
        search_paths=[ROOT / "pkg"],
        docstring_parser="numpy",
        docstring_options={"warnings": False},
        resolve_aliases=True,
    )


def import_public_module(module_name: str) -> Any:
    return import_module(f"clinbayes.{module_name}".rstrip("."))


def get_value(name: str) -> Any:
    """The function or class with a public name such as "tjm.Model"."""
    module_name, _, attribute = name.rpartition(".")
    return getattr(import_public_module(module_name), attribute)


@cache
def get_definitions() -> dict[str, Definition]:
    """Each public function and class by public name, with each module's functions first."""
    definitions = {}
    for module_name in MODULES:
        module = import_public_module(module_name)
        # Imported values, since static analysis misses what a module's `__getattr__` provides.
        values = {f"{module_name}.{n}".lstrip("."): getattr(module, n) for n in module.__all__}
        for name, value in sorted(values.items(), key=lambda item: inspect.isclass(item[1])):
            if callable(value):
                path = f"{value.__module__}.{value.__qualname__}".removeprefix("clinbayes.")
                definitions[name] = load_package()[path]
    return definitions


def get_members(definition: Definition) -> dict[str, Definition]:
    """A class's documented public methods and properties, in alphabetical order."""
    members = sorted(definition.all_members.items()) if definition.is_class else []
    return {name: member for name, member in members if name[0] != "_" and member.docstring}


@cache
def get_urls() -> dict[str, str]:
    """The URL of each public name and member, relative to the site's root."""
    urls = {}
    for name, definition in get_definitions().items():
        urls[name] = f"reference/{name}.html"
        for member in get_members(definition):
            urls[f"{name}.{member}"] = f"{urls[name]}#{name}.{member}"
    return urls


def iterate_example_imports(source: str, module_name: str) -> Iterator[str]:
    """The import statements for the names that a doctest takes from `module_name`'s globals."""
    nodes = list(ast.walk(ast.parse(source)))
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    assigned = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    module = sys.modules[module_name]
    for name in sorted(({node.id for node in names} & set(vars(module))) - assigned - imported):
        value = getattr(module, name)
        public_names = [public for public in get_definitions() if get_value(public) is value]
        if inspect.ismodule(value):
            yield f"import {value.__name__} as {name}".replace(f" {name} as ", " ")
        elif public_names:
            yield "from {0} import {2}".format(*f"clinbayes.{public_names[0]}".rpartition("."))
        else:
            yield f"from {module_name} import {name}"


def merge_parameters(docstring: griffe.Docstring) -> None:
    """Restore each entry for several parameters, which griffe repeats with the first one's type."""
    for section in docstring.parsed:
        if isinstance(section, griffe.DocstringSectionParameters):
            groups = [list(group) for _, group in groupby(section.value, lambda p: p.description)]
            section.value = [group[0] for group in groups]
            for first, *others in groups:
                if others:
                    first.name = ", ".join(parameter.name for parameter in (first, *others))
                    first.annotation = None


def render_entry(definition: Definition, value: Any) -> str:
    """griffe2md's Markdown for one definition, without its heading or members."""
    docstring = definition.docstring.value if definition.docstring else ""
    if docstring:
        merge_parameters(definition.docstring)
    function = definition.members.get("__init__") if definition.is_class else definition
    if function and function.is_function:
        # A default's value replaces the name of the private constant that holds it.
        for name, parameter in inspect.signature(value).parameters.items():
            if name in function.parameters and parameter.default is not parameter.empty:
                function.parameters[name].default = repr(parameter.default)
    # Users do not construct result classes, so their fields are not shown as a signature.
    options = TEMPLATE_OPTIONS | {"merge_init_into_class": f"{definition.name}(" in docstring}
    template = TEMPLATES.get_template(f"{definition.kind.value}.md.jinja")
    text = template.render(griffe2md.prepare_context(definition, options)).partition("\n")[2]
    # Pandoc reads backticks as code, and code_links.py links the names in it.
    text = re.sub(r"<code>(.*?)</code>", r"`\1`", MEMBER_LINK.sub(r"\1", text))
    text = text.replace("```python", "```{.python .code-overflow-wrap}", 1)
    if definition.is_function and str(definition.returns) != "None" and "**Returns:" not in text:
        result = f"\n**Returns:** `{definition.returns}`\n\n"
        before, heading, after = text.partition("**Examples:**")
        text = before + result + heading + after
    source = "".join(example.source for example in doctest.DocTestParser().get_examples(docstring))
    target = definition.final_target if definition.is_alias else definition
    imports = sorted(iterate_example_imports(source, target.module.path), key=lambda s: s[0] == "f")
    text = text.replace("```pycon\n", "```pycon\n" + "".join(f">>> {s}\n" for s in imports), 1)
    return text.replace("```pycon", "```python")


def build_reference() -> str:
    """Every entry as a section of one Markdown document, which manual.py splits into pages."""
    parts = ["---\npagetitle: API reference\nbody-classes: api\ntoc: false\n---"]
    for name, definition in get_definitions().items():
        value, members = get_value(name), get_members(definition)
        parts += [f"# {name} {{#{name} .api-entry}}", render_entry(definition, value)]
        if members:
            links = " · ".join(f"[`{member}`](#{name}.{member})" for member in members)
            parts.append(f"**Methods and properties:** {links}")
        for member_name, member in members.items():
            parts.append(f"## [{name}.]{{.qualifier}}{member_name} {{#{name}.{member_name}}}")
            parts.append(render_entry(member, getattr(value, member_name, None)))
    return "\n\n".join(parts)


def build_reference_index() -> str:
    """A section for each module, with a link to and a summary of each of its pages."""
    lines = []
    for module_name in MODULES:
        summary = import_public_module(module_name).__doc__.partition("\n\n")[0]
        lines += [f"\n## {module_name or 'clinbayes'} {{.unnumbered}}\n", summary, ""]
        for name, definition in get_definitions().items():
            if name.rpartition(".")[0] == module_name:
                summary = definition.docstring.lines[0] if definition.docstring else ""
                lines.append(f"[`{name}`](/{get_urls()[name]}){{#api-{name}}}\n:   {summary}\n")
    return "\n".join(lines) + "\n"


def find_missing_sections(function: Definition) -> list[str]:
    """The parameters and sections that the docstring of `function` omits."""
    parsed = function.docstring.parsed if function.docstring else []
    sections = {section.kind.value: section.value for section in parsed}
    entries = " ".join(parameter.name for parameter in sections.get("parameters", []))
    documented = {"self", "cls", *re.findall(r"\w+", entries)}
    missing = [p.name for p in function.parameters if p.name not in documented]
    if function.parent.is_class and str(function.returns) != "None" and "returns" not in sections:
        missing.append("Returns")
    return missing if "examples" in sections else [*missing, "Examples"]


if __name__ == "__main__":
    for name, definition in get_definitions().items():
        members = {f"{name}.{key}": member for key, member in get_members(definition).items()}
        for path, entry in ({name: definition} | members).items():
            if entry.is_function and (missing := find_missing_sections(entry)):
                print(f"{path}: {', '.join(missing)}")
