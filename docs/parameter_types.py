"""A griffe extension for the API reference, which `mkdocs.yml` loads."""

import re

import griffe


class ParameterTypes(griffe.Extension):
    """Show each parameter's type and default as its docstring writes them.

    Left alone, griffe calls the first of several choices the default, and gives parameters that
    share a description the type and default of the first one.
    """

    def on_object(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring is None or not (obj.is_function or obj.is_class):
            return
        written_types = {}
        for names, written in re.findall(r"(?m)^([\w, ]+) : (.+)$", obj.docstring.value):
            for name in names.split(", "):
                written_types.setdefault(name, written)
        for section in obj.docstring.parsed:
            if section.kind is griffe.DocstringSectionKind.parameters:
                for parameter in section.value:
                    parameter.annotation = written_types.get(parameter.name)
                    parameter.default = None
