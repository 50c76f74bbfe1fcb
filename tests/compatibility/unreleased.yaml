# What was added since the last release, by scripts/record-compatibility additions.
opgen:
  get_num_threads: ()
environment variables: [OMP_NUM_THREADS, OPGEN_GLIBC]
spec keys:
  op: [boundscheck]
spec language:
  tensors in examples:
    in_range: (self, low, high, dtype=None)
kernel table:
  OG_TABLE_VERSION: 2
  og_total:
  - OG_SCALED_PROD = 5
  og_scaled:
  - double fraction at 0
  - int64_t exponent at 8
  - size 16
  og_tile:
  - int is_segment at 80
  - int (*goes_on)(struct og_watch *) at 88
  - struct og_watch *watch at 96
