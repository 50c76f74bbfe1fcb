# The label keeps infer from running these, so that it leaves every stack as it is.

stack_init:
  doc: |
    Makes an empty stack, which the process knows by `index`. An earlier one there is dropped.

    >>> stack_init(7); stack_push(np.arange(2), 7); stack_pop(7, (2,), int); stack_destroy(7)
    array([0, 1])
  args:
    index: &index {dtype: int, default: 1, prim_init: true}
  returns: {}
  labels: &effects {side_effect_io: true}
  imports: [open_stacks]
  numpy: open_stacks.create(index)

stack_push:
  doc: |
    Puts a copy of a tensor on a stack.

    A gradient reaches it from where it is popped, within the same differentiated function.
  args:
    # As a tensor it would lose its gradient, since an op with no float result gets plain arrays.
    input: any
    index: *index
  returns: {}
  labels: *effects
  imports: [open_stacks]
  numpy: open_stacks.push(index, ops._stack_push(input))

_stack_push:
  doc: The copy to push. The items of a vmap would share the stack, so it refuses them.
  args:
    input: tensor
  returns:
    output: tensor
  numpy: output = input.copy()
  vmap: unsupported

stack_pop:
  doc: Takes the tensor that was pushed last. It must have this shape and dtype, or it stays.
  args:
    index: *index
    shape: {dtype: "tuple[int]", default: "(1,)", prim_init: true}
    dtype: {dtype: TypeId, default: float32, prim_init: true}
  returns:
    output: {dtype: tensor, shape: shape, result_type: dtype}
  labels: *effects
  imports: [open_stacks]
  numpy: output = open_stacks.pop(index, shape, dtype)

stack_destroy:
  doc: Drops a stack, with all that is still on it.
  args:
    index: *index
  returns: {}
  labels: *effects
  imports: [open_stacks]
  numpy: open_stacks.destroy(index)
