"""Link the package's names in the rendered pages' code to their reference pages."""

import ast
from collections import Counter
from functools import cache
from pathlib import Path

from bs4 import BeautifulSoup, Tag

from reference import MODULES, get_definitions, get_urls


@cache
def get_class_names() -> dict[str, str]:
    """The public name of each class whose unqualified name is unique."""
    classes = {name: value.name for name, value in get_definitions().items() if value.is_class}
    counts = Counter(classes.values())
    return {short_name: name for name, short_name in classes.items() if counts[short_name] == 1}


def get_result_type(name: str) -> str | None:
    """The public class that calling or reading `name` is annotated to return, if any."""
    definitions = get_definitions()
    owner, _, member = name.rpartition(".")
    definition = definitions[name] if name in definitions else definitions[owner][member]
    if definition.is_class:
        return name
    annotation = str(definition.annotation)
    return owner if annotation == "Self" else get_class_names().get(annotation)


class NameResolver(ast.NodeVisitor):
    """Infers variables' types from return annotations, through the code blocks of one page."""

    def __init__(self) -> None:
        self.types: dict[str, str | None] = {name: name for name in ("clinbayes", *MODULES)}
        self.names: dict[tuple[int, int], str] = {}  # by the line and UTF-8 column of their end

    def infer_type(self, node: ast.expr) -> str | None:
        match node:
            case ast.Call(func=function):
                return self.infer_type(function)
            case ast.Name(id=name) if name in self.types:
                return self.types[name]
            case ast.Name(id=name):
                pass
            case ast.Attribute(value=value, attr=attribute):
                name = f"{self.infer_type(value)}.{attribute}".removeprefix("clinbayes.")
            case _:
                return None
        if name not in get_urls():
            return None
        self.names[node.end_lineno, node.end_col_offset] = name
        return get_result_type(name)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        self.infer_type(node)
        self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self.types[node.id] = None
        else:
            self.infer_type(node)

    def visit_arg(self, node: ast.arg) -> None:
        self.types[node.arg] = None

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        value_type = self.infer_type(node.value)
        for target in node.targets:
            self.visit(target)
            if isinstance(target, ast.Name):
                self.types[target.id] = value_type

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.Lambda) -> None:
        outer_types = self.types.copy()
        self.generic_visit(node)
        self.types = outer_types

    def visit_ListComp(self, node: ast.ListComp | ast.DictComp | ast.GeneratorExp) -> None:
        outer_types = self.types.copy()
        for child in (*node.generators, *ast.iter_child_nodes(node)):  # bind the targets first
            self.visit(child)
        self.types = outer_types

    visit_Lambda = visit_FunctionDef
    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def resolve_names(self, source: str) -> dict[tuple[int, int], str]:
        self.names = {}
        try:
            self.visit(ast.parse(source))
        except SyntaxError:  # a signature or a doctest
            return {}
        return self.names


def create_link(name: str, root_url: str) -> Tag:
    attributes = {"href": root_url + get_urls()[name], "class": "api-link", "title": name}
    return Tag(name="a", attrs=attributes)


def link_code_block(block: Tag, resolver: NameResolver, root_url: str) -> None:
    lines = block.find_all("span", recursive=False)
    names = resolver.resolve_names("\n".join(line.text for line in lines))
    for (line_number, end), name in names.items():
        identifier = name.rpartition(".")[2]
        for string in lines[line_number - 1].find_all(string=True):
            encoded = str(string).encode()
            if end <= len(encoded):
                link = create_link(name, root_url)
                link.string = identifier
                before, after = encoded[:end].decode(), encoded[end:].decode()
                string.replace_with(before.removesuffix(identifier), link, after)
                break
            end -= len(encoded)


def link_names(page: Path, site_directory: Path) -> None:
    """Rewrite `page` with a link on each public name in a code block or in inline code."""
    soup, resolver = BeautifulSoup(page.read_bytes(), "html.parser"), NameResolver()
    root_url = "../" * (len(page.relative_to(site_directory).parts) - 1)
    for block in soup.select("main pre code.python"):
        link_code_block(block, resolver, root_url)
    for code in soup.select("main :is(p, li, dd, td) > code"):
        class_name, dot, member = code.text.partition(".")
        name = get_class_names().get(class_name, class_name) + dot + member
        if name in get_urls():
            code.wrap(create_link(name, root_url))
    page.write_bytes(soup.encode())
