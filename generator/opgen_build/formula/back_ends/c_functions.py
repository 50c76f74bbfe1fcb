"""The C functions of a kernel: for each stage, the loops over a tile that surround its steps."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .c_kernel import CKernel
from .c_stages import CPiece, CStage, Pointer
from .c_values import c_type


@dataclass(frozen=True)
class Nest:
    """A block of C: statements between an opening and a closing line."""

    head: str
    body: Sequence[Statement]
    tail: str = "}"


Statement = str | Nest


@dataclass(frozen=True)
class StageEntry:
    """One entry of a kernel's table of stages: an `og_stage` in C."""

    function: str
    kind: str
    by_columns: str = ""  # the function for the same sweep, with vectors across rows


def stage_entries(symbol: str, kernel: CKernel) -> list[StageEntry]:
    by_columns = {index: f"{symbol}_columns{index}" for index, _ in kernel.column_sweeps}
    return [
        StageEntry(f"{symbol}_stage{index}", stage.kind, by_columns.get(index, ""))
        for index, stage in enumerate(kernel.stages)
    ]


def half_entries(symbol: str, kernel: CKernel) -> list[StageEntry]:
    """The entries that follow those, if the kernel has a version for 16-bit floats."""
    own = {index: f"{symbol}_halves{index}" for index, _ in kernel.half_stages}
    entries = enumerate(stage_entries(symbol, kernel) if own else ())
    return [StageEntry(own.get(index, each.function), each.kind) for index, each in entries]


def half_functions(symbol: str, kernel: CKernel) -> list[Nest]:
    entries = half_entries(symbol, kernel)
    return [
        Nest(f"OG_FOR_BOTH_HALVES({entries[index].function}) {{", _body(stage, ()))
        for index, stage in kernel.half_stages
    ]


def functions(symbol: str, kernel: CKernel) -> list[Nest]:
    entries = stage_entries(symbol, kernel)
    named = [(entry.function, stage) for entry, stage in zip(entries, kernel.stages, strict=True)]
    named += [(entries[index].by_columns, stage) for index, stage in kernel.column_sweeps]
    return [function for name, stage in named for function in _stage_functions(name, stage)]


def _stage_functions(name: str, stage: CStage) -> list[Nest]:
    pieces = {f"{name}_piece{index}": piece for index, piece in enumerate(stage.pieces)}
    line = "position" if stage.across_rows else "row"
    return [
        *(_piece(own, piece, line) for own, piece in pieces.items()),
        Nest(f"static const char *{name}(const og_tile *tile) {{", _body(stage, pieces)),
    ]


def _body(stage: CStage, pieces: Collection[str]) -> list[Statement]:
    sizes = "rows = tile->rows" + ", length = tile->length" * (stage.kind != "map")
    body: list[Statement] = [f"const ptrdiff_t {sizes};"]
    if pieces:
        body.append(Nest("static const og_piece pieces[] = {", [f"{p}," for p in pieces], "};"))
    return [*body, *stage.setup, *_over_the_tile(stage), "return OG_DONE;"]


def _piece(name: str, piece: CPiece, line: str) -> Nest:
    slots = (f"OG_SLOT({slot});" for slot in piece.slots)
    body = [*slots, *_pointers(piece.pointers, line), *piece.steps, "return OG_DONE;"]
    return Nest(f"OG_OUTLINE OG_PIECE({name}, {line}) {{", body)


def _over_the_tile(stage: CStage) -> list[Statement]:
    if stage.kind == "map":
        return [*_pointers(stage.pointers, "0"), *_all_vectors(stage, "rows")]
    if not stage.across_rows:
        start = [*_pointers(stage.pointers, "row"), *stage.per_row]
        if stage.totals:
            return [_reducing_rows(stage, start)]
        return [_each("row", "rows", [*start, *_all_vectors(stage, "length")])]
    if stage.totals:
        return [_reducing_columns(stage)]
    pointers = _pointers(stage.pointers, "position")
    return [_each("position", "length", [*pointers, *_all_vectors(stage, "rows")])]


def _reducing_rows(stage: CStage, first: Sequence[Statement]) -> Nest:
    """Each block of a row is reduced by itself and then merged, so that rounding stays small."""
    held, start, merge, hold, finish = [], [], [], [], []
    for total in stage.totals:
        kind, (whole, part) = total.kind, (f"{each}{total.name}" for each in ("total", "part"))
        held.append(f"{kind}_part {part}_held[OG_LANES];")
        start += [f"{kind} {whole} = {kind}_start();", f"{kind}_part {part} = {kind}_identity();"]
        merge += [f"{kind}_merge(&{whole}, {part});", f"{part} = {kind}_identity();"]
        hold.append(
            f"{part}_held[row - group] = length > OG_BLOCK ? {kind}_lanes({whole}) : {part};"
        )
        results = f"OG_AT({c_type(total.type)}, {total.slot}, group)"
        finish.append(f"{kind}_finish_rows(tile, {results}, {part}_held, last - group);")
    merge.insert(0, "if (length <= OG_BLOCK) break;")
    row = [*first, *start, _each_block("length", [*_loops(stage, "block", "end"), *merge]), *hold]
    last = "const ptrdiff_t last = group + OG_LANES < rows ? group + OG_LANES : rows;"
    rows = Nest("for (ptrdiff_t row = group; row < last; row++) {", row)
    head = "for (ptrdiff_t group = 0; group < rows; group += OG_LANES) {"
    return Nest(head, [last, *held, rows, *finish])


def _reducing_columns(stage: CStage) -> Nest:
    """Reduces with vectors across rows, a block of rows at a time.

    The block's partial totals are kept on the stack.
    """
    start, parts, finish = [], [], []
    for total in stage.totals:
        kind, whole = total.kind, f"total{total.name}"
        start += [
            f"{kind}_columns {whole};",
            f"{kind}_start_columns(&{whole}, end - block, length);",
        ]
        parts.append(f"{kind}_part *part{total.name} = {kind}_line(&{whole}, position);")
        results = f"OG_AT({c_type(total.type)}, {total.slot}, 0) + block"
        finish.append(f"{kind}_finish_columns(&{whole}, {results});")
    pointers = _pointers(stage.pointers, "position")
    columns = _each("position", "length", [*pointers, *parts, *_loops(stage, "block", "end")])
    return _each_block("rows", [*start, columns, *finish])


def _all_vectors(stage: CStage, count: str) -> list[Nest]:
    """The stage's loops over `count` elements.

    Several loops take turns on one block, since they can pass only a block of values to one
    another.
    """
    if len(stage.loops) > 1:
        return [_each_block(count, _loops(stage, "block", "end"))]
    return _loops(stage, "0", count)


def _loops(stage: CStage, first: str, last: str) -> list[Nest]:
    return [Nest(f"{loop.macro}({first}, {last},", loop.steps, ")") for loop in stage.loops]


def _each(index: str, count: str, body: Sequence[Statement]) -> Nest:
    return Nest(f"for (ptrdiff_t {index} = 0; {index} < {count}; {index}++) {{", body)


def _each_block(count: str, body: Sequence[Statement]) -> Nest:
    end = f"const ptrdiff_t end = block + OG_BLOCK < {count} ? block + OG_BLOCK : {count};"
    return Nest(f"for (ptrdiff_t block = 0; block < {count}; block += OG_BLOCK) {{", [end, *body])


def _pointers(pointers: Sequence[Pointer], line: str) -> list[str]:
    return [
        f"{p.type} *p{p.slot} = OG_AT({p.type}, {p.slot}, {line if p.is_row else 0});"
        for p in pointers
    ]
