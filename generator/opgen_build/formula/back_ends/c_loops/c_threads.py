"""Writes a loop that threads share as a function, and the call that runs it in chunks."""

from __future__ import annotations

from ...ir.graph import depends_on_data
from ...ir.statements import Let, Loop, access_of, computed_in, loops_in, walk
from ...scheduling.parallel import copied_sizes
from ..c_functions import Nest
from . import c_rows, c_totals
from .c_copies import Code
from .c_lanes import number_type
from .c_state import Writing
from .c_totals import Accumulator, SharedSums

_FEW_STATEMENTS = 40  # a call of a loop with so few may take as long as its steps
_ELEMENT_WORK = 16.0  # in additions


def shared(writer: Writing, loop: Loop) -> Code:
    """A loop that threads can run in chunks. Their totals and sums are then joined in order."""
    assert loop.work is not None
    values, number, totals = writer.values, next(writer.numbers), loop.totals
    sizes = {array: values.name(size) for array, size in copied_sizes(loop).items() if size}
    sums = SharedSums(values, loop.shared_sums, sizes, number)
    given, (first, last) = outlined(writer, loop, number, sums), writer.ends(loop)
    work, unit = values.scalar(loop.work), f"{loop.together} * OG_LANES"
    if not loop.simd:
        unit = str(loop.together)
    if not (loop.simd or loop.shared_sums) and loop.together > 1:
        fewest = c_rows.fewest_in_group(writer, loop)
        unit = f"og_rows_together({last} - {first}, tile->threads, {fewest}, {unit})"
    most = f"most{number}" if loop.shared_sums else "OG_MOST_CHUNKS" if totals else "0"
    call = f"OG_SHARE(OG_OWN(run_chunk{number}), {given}, {first}, {last}, {work}, {unit}, {most});"
    if loop.shared_sums:
        writer.on_heap |= dict.fromkeys(sums.copies.values())
        before, chunks = sums.room(_likely_work(writer, loop, work)), f"chunks{number}"
        return [Nest("{", [*before, f"const int {chunks} = {call}", *sums.joined(chunks)])]
    if not totals:
        return [call]
    parts = [f"parts{number}_{at}" for at in range(len(totals))]
    joiners = [
        Accumulator(values, t, values.name(t.variable), next(writer.numbers)) for t in totals
    ]
    pairs = [*zip(joiners, parts, strict=True)]
    body: Code = [each.add(values.splat(each.dtype, f"{part}[at]")) for each, part in pairs]
    return [
        *(f"{number_type(each.dtype)} {part}[OG_MOST_CHUNKS];" for each, part in pairs),
        f"const int chunks{number} = {call}",
        *c_totals.in_turn(joiners, "at", ("0", f"chunks{number}"), body),
    ]


def _likely_work(writer: Writing, loop: Loop, each: str) -> str:
    """The estimate of `each` step is far too high for segments that data gives. All of those
    together seldom do more than walk through an array, which may not pay for a copy."""
    (first, last), inside = writer.ends(loop), computed_in([loop])
    segments = [inner for inner in loops_in(loop) if depends_on_data([inner.extent])]
    items = (s.node if isinstance(s, Let) else s for s in walk(segments))
    sizes = dict.fromkeys(a.size for a in map(access_of, items) if a and a.size not in inside)
    work, elements = f"({last} - {first}) * {each}", " + ".join(map(writer.values.name, sizes))
    return f"fmin({work}, {_ELEMENT_WORK} * ({elements}))" if sizes else work


def outlined(writer: Writing, loop: Loop, number: int, sums: SharedSums) -> str:
    """Writes a loop as a function. The result points to the outer values that it reads."""
    values, struct = writer.values, f"OG_OWN(given{number})"
    outer = values.used, values.declared
    values.used, values.declared = {}, dict.fromkeys(sums.names.values(), ())
    inside = [*walk(loop.body)]
    is_light = len(inside) <= _FEW_STATEMENTS and not loop.window
    is_hot = writer.is_in_recurrence and is_light and not loops_in(loop)
    head = f"OG_{'OFTEN_CALLED' if is_hot else 'OUTLINE'} OG_CHUNK(OG_OWN(run_chunk{number})) {{"
    with writer.function(head, "*fuel_left", ["*fuel_left = fuel;"]) as body:
        steps = writer.loop(loop, "first", "last", f"parts{number}")
        read, own = values.used, values.used | sums.members
        for at, total in enumerate(loop.totals):
            own[f"parts{number}_{at}"] = f"{number_type(total.operand.type)} *"
        members = [f"{kind}{name};" for name, kind in own.items()] or ["int none;"]
        writer.functions.append(Nest("typedef struct {", members, f"}} {struct};"))
        source = f"((const {struct} *)given)"
        body += (f"{kind}const {name} = {source}->{name};" for name, kind in own.items())
        body += sums.around(steps)
    values.used, values.declared = outer
    values.used |= {name: kind for name, kind in read.items() if name not in values.declared}
    return f"(&({struct}){{{', '.join(own) or '0'}}})"
