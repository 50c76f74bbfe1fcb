count_down:  # with steps below 0, it never ends
  args: {steps: tensor}
  returns: {y: tensor}
  dtype_formats: int64 -> float64
  cython: |
    while steps != 0:
        steps -= 1
        y = cos(y)

long_range:
  args: {steps: tensor}
  returns: {y: tensor}
  dtype_formats: int64 -> float64
  boundscheck: false
  cython: |
    for i in range(steps):
        y = cos(y)

napping:
  args: {microseconds: tensor}
  returns: {y: tensor}
  dtype_formats: int32
  extern:
    unistd.h: int usleep(unsigned)
  cython: y = usleep(microseconds)

spread:
  args:
    x: tensor[..., n]
    w: tensor[..., n]
  returns: {y: tensor}
  dtype_formats: float32
  formula: y = sum(sin(x * w))

same:
  args: {a: tensor, b: tensor}
  returns: {y: tensor}
  dtype_formats: float32
  formula: y = a + b

on_helper:  # waits for a pool thread to take a slice, and there does what `mode` says
  args:
    x: tensor[..., n]
    caller: int
    mode: str
  returns: {y: tensor}
  dtype_formats: float64
  extern:
    pthread.h: unsigned long pthread_self()
    unistd.h: int usleep(unsigned)
  cython: |
    cdef double table[1500000]
    cdef volatile int *nowhere = NULL
    if <int64_t>pthread_self() == caller:
        usleep(20000)
    elif mode == "crash":
        nowhere[0] = 1
    elif mode == "spin":
        while x[0] == 0:
            y = cos(y)
    else:
        for i in range(1500000):
            table[i] = i
        y = table[<int64_t>x[0] - 1]

lookup:
  args:
    x: tensor
    table: tensor[..., n]
  returns: {y: tensor}
  dtype_formats: float32
  cython: y = table[<int64_t>x]
