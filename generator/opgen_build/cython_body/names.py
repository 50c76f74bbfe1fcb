"""What each name in a body stands for, and the C variables that hold the locals."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from .c_types import DOUBLE, PENDING, UNKNOWN, Number, Pointer, Type, View, joined
from .declarations import Namespace
from .flow import Assignment, Flow
from .syntax import Syntax
from .values import BodyError, Need, Use, Value, Variable, plain


@dataclass
class _Local:
    """A name without a declaration. It has a C variable for each kind of number that it holds."""

    whole: Type = PENDING
    anything: Type = PENDING
    variables: list[Variable] = field(default_factory=list)


def _kind(found: Type) -> str:
    if not isinstance(found, Number):
        return "other"
    return "truth" if found.kind == "b" else "whole" if found.is_whole else "real"


class Names:
    def __init__(
        self,
        syntax: Syntax,
        inputs: Mapping[str, Number],
        stored: Mapping[str, Type],
        outside: Namespace,
    ) -> None:
        """The body may rebind the scalar `inputs` to another type, but not the `stored` names."""
        self.outside, self.fixed = outside, {**inputs, **stored}
        self.declared = declared = {
            start: list(outside.declared(syntax.text.value[slice(*found.span)], knows_lengths=True))
            for start, found in syntax.declarations.items()
        }
        names = {start: [name for name, _ in found] for start, found in declared.items()}
        self.flow = flow = Flow(syntax, self.fixed, names)
        self.rebound = {
            name: inputs[name] for name in inputs.keys() & flow.assigned - flow.escaping
        }
        self.fixed = {name: found for name, found in self.fixed.items() if name not in self.rebound}
        for name, found in stored.items():
            if isinstance(found, View):  # forget the sizes whose names the body reassigns
                is_stale = flow.assigned | flow.escaping
                sizes = ("" if {name, size} & is_stale else size for size in found.sizes)
                self.fixed[name] = replace(found, sizes=tuple(sizes))
        self.fixed.update(pair for found in declared.values() for pair in found)
        self.locals = {name: _Local() for name in sorted(flow.assigned - self.fixed.keys())}
        self.variables: dict[object, Variable] = {}
        self.checked: set[str] = set()  # names that some read may find without a value
        self.has_changed = False
        self.is_settled = False

    def __contains__(self, name: str) -> bool:
        return name in self.fixed or name in self.locals

    def _variable(self, name: str, assignment: Assignment | None) -> Variable:
        key = name if name in self.flow.escaping or not assignment else assignment.variable
        if key not in self.variables:
            self.variables[key] = Variable(name)
            self.locals[name].variables.append(self.variables[key])
        return self.variables[key]

    def _holder(self, variable: Variable) -> tuple[str, Type]:
        """The name and the type of its C variable."""
        name, local, kind = variable.name, self.locals[variable.name], _kind(variable.type)
        if name in self.flow.escaping or not isinstance(local.anything, Number):
            return name, variable.type if variable.type is PENDING else local.anything
        found = {"whole": local.whole, "real": local.anything}.get(kind, variable.type)
        return f"_og_{kind}_{name}", found

    def read(self, node: ast.Name) -> Value:
        name = node.id
        assignment = self.flow.reads.get(node)
        if name in self.fixed:
            return plain(self.fixed[name], self._if_set(name, name, self.fixed[name], assignment))
        variable = self._variable(name, assignment)
        holder, found = self._holder(variable)
        if found is PENDING and self.is_settled and name not in self.flow.escaping:
            raise BodyError(f"'{name}' is read before it has a value", "assign to it above")
        code = self._if_set(name, holder, found, assignment)

        def write(use: Use) -> str:
            variable.uses.add(use)
            return code

        return Value(UNKNOWN if found is PENDING and self.is_settled else found, write)

    def _if_set(self, name: str, holder: str, found: Type, assignment: Assignment | None) -> str:
        """The code that reads a variable, with a check where a scalar may have no value yet.

        Cython itself checks a memoryview. An array or a struct is set part by part.
        """
        is_scalar = isinstance(found, Number) or (isinstance(found, Pointer) and not found.length)
        if not is_scalar or assignment not in self.flow.unsure or name in self.flow.escaping:
            return holder
        self.has_changed |= name not in self.checked
        self.checked.add(name)
        return f"({holder} if _og_is_set(_og_has_{name}, {name.encode()!r}) else {holder})"

    def target(self, name: str, assignment: Assignment | None, value: Value) -> tuple[Value, Use]:
        """The C variable for assigning `value` to `name`, and the use that it makes of it."""
        if name in self.fixed:
            return plain(self.fixed[name], name), Need.LOW_BITS
        variable, local, found = self._variable(name, assignment), self.locals[name], value.type
        if value.may_be_fraction and variable.need is Need.FLOAT:
            found = DOUBLE
        if isinstance(found, View | Pointer):
            # Drop its sizes, since it may be given another array later.
            found = joined(found, found)
        before = variable.type, local.whole, local.anything
        variable.type, local.anything = joined(variable.type, found), joined(local.anything, found)
        if _kind(variable.type) in ("whole", "truth"):
            local.whole = joined(local.whole, found)
        self.has_changed |= before != (variable.type, local.whole, local.anything)
        holder, found = self._holder(variable)
        return plain(found, holder), variable

    def now_set(self, name: str) -> list[str]:
        return [f"_og_has_{name} = True"] if name in self.checked else []

    def settle(self) -> bool:
        """Ends a pass over the body, and tells whether another would give the same code."""
        variables = list(self.variables.values())
        before = [variable.need for variable in variables]
        feeding: dict[Use, list[Variable]] = {}
        for variable in variables:
            variable.need = Need.LOW_BITS
            for use in variable.uses:
                feeding.setdefault(use, []).append(variable)
        needed: list[Use] = [Need.EXACT, Need.FLOAT]
        for use in needed:
            for variable in feeding.pop(use, ()):
                variable.need = Need.FLOAT if variable.uses == {Need.FLOAT} else Need.EXACT
                needed.append(variable)
        is_same = not self.has_changed and before == [variable.need for variable in variables]
        for variable in variables:
            variable.uses.clear()
        self.has_changed, was_settled, self.is_settled = False, self.is_settled, is_same
        return was_settled and is_same

    def cdef_statements(self) -> Iterator[str]:
        """The `cdef` statements of the locals.

        Cython itself infers pointers and structs, and what a C function may set through a pointer.
        """
        holders = dict(map(self._holder, self.variables.values()))
        for holder, found in holders.items():
            if isinstance(found, Number) and holder not in self.flow.escaping:
                yield f"cdef {found.spelling} {holder} = 0"
            elif isinstance(found, View) and isinstance(found.item, Number):
                yield f"cdef {found.spelling} {holder}"
        yield from (f"cdef bint _og_has_{name} = False" for name in sorted(self.checked))
