# Walks nested values, which transforms do several times for each op.
#
# A tree is nested tuples, lists and dicts. None is an empty tree, as in JAX. An op's arguments and
# results nest less: each is a tensor, a sequence of them, or None.

cdef enum:
    MAX_TREE_DEPTH = 1000  # Python's own limit does not guard recursion in C


cdef inline bint is_sequence(object value) noexcept:
    return isinstance(value, (tuple, list))


cdef object children_of(object tree, int depth):
    """The children of a tuple, list or dict; None for a leaf."""
    if depth > MAX_TREE_DEPTH:
        raise RecursionError("the values are nested too deeply, or hold themselves")
    if isinstance(tree, dict):
        return tree.values()
    return tree if is_sequence(tree) else None


cdef int collect_leaves(object tree, list found, int depth) except -1:
    children = children_of(tree, depth)
    if children is not None:
        for child in children:
            collect_leaves(child, found, depth + 1)
    elif tree is not None:
        found.append(tree)


cpdef list leaves(tree):
    cdef list found = []
    collect_leaves(tree, found, 0)
    return found


cdef object rebuilt(object like, list children):
    if isinstance(like, dict):
        copy = like.copy()
        copy.update(zip(like, children))
        return copy
    if type(like) is not tuple and type(like) is not list and hasattr(like, "_make"):
        return like._make(children)
    return children if isinstance(like, list) else tuple(children)


cdef object with_leaves(object tree, object source, int depth):
    children = children_of(tree, depth)
    if children is None:
        return None if tree is None else next(source)
    return rebuilt(tree, [with_leaves(child, source, depth + 1) for child in children])


cpdef filled(tree, values):
    """The tree with new leaves."""
    return with_leaves(tree, iter(values), 0)


cpdef tree_map(function, tree):
    return filled(tree, [function(leaf) for leaf in leaves(tree)])


class _Star:
    def __repr__(self):
        return "*"


cdef str structure(object tree):
    return str(filled(tree, [_Star()] * len(leaves(tree))))


cdef int collect_matches(tree, other, str what, bint prefix, list found, int depth) except -1:
    if children_of(other, depth) is None and (prefix or children_of(tree, depth) is None):
        for _ in leaves(tree):
            found.append(other)
    elif isinstance(tree, dict) and isinstance(other, dict) and tree.keys() == other.keys():
        for key, child in tree.items():
            collect_matches(child, other[key], what, prefix, found, depth + 1)
    elif is_sequence(tree) and is_sequence(other) and len(tree) == len(other):
        for child, counterpart in zip(tree, other):
            collect_matches(child, counterpart, what, prefix, found, depth + 1)
    else:
        raise ValueError(
            f"{what} must have the structure {structure(tree)}, not {structure(other)}"
        )


cpdef list matched(tree, other, str what, bint prefix=False):
    """What `other` has for each leaf of `tree`. With `prefix`, its leaves may cover subtrees."""
    cdef list found = []
    collect_matches(tree, other, what, prefix, found, 0)
    return found


def tensors_in(values):
    """Flattens the sequences of tensors among an op's arguments or results."""
    cdef list found = []
    for value in values:
        if is_sequence(value):
            found.extend(value)
        else:
            found.append(value)
    return found


def each_tensor(function, value, *others):
    """Applies `function` to a tensor, or to each in a sequence of them."""
    if is_sequence(value):
        return tuple(map(function, value, *others))
    if value is None:
        return None
    return function(value, *others) if others else function(value)
