get_next:
  doc: |
    Takes the next batch from `queue`, and checks that its arrays have these `types` and `shapes`.

    A size of None stands for any. Under `opgen.infer` it takes nothing from the queue.
  args:
    types: {dtype: "tuple[TypeId]", prim_init: true}
    shapes: {dtype: "tuple[any]", prim_init: true}
    queue: {dtype: any, prim_init: true}
  returns:
    batch: {dtype: "tuple[tensor]", shape: shapes, result_type: types}
  requires: len(types) == len(shapes)
  labels:
    side_effect_io: true
  numpy: |
    batch = tuple(map(np.asarray, queue.get()))
    if len(batch) != len(types):
        raise ValueError(f"the batch must have {len(types)} arrays, not {len(batch)}")
    for at, (array, dtype, shape) in enumerate(zip(batch, types, shapes)):
        if array.dtype != dtype:
            raise TypeError(f"array {at} of the batch must be {dtype}, not {array.dtype}")
        sizes = zip(shape, array.shape)
        if len(shape) != array.ndim or any(wanted not in (None, size) for wanted, size in sizes):
            raise ValueError(f"array {at} of the batch must have the shape {shape}, not {array.shape}")
