{% import "cuda/starter_parts.cu" as parts with context %}
{{ parts.opening() }}//
// The plan below launches your kernels in order; its sizes are Python expressions over the scalars.
// A launch may add "shared: BYTES", and "scratch: {NAME: BYTES}" makes a buffer to pass in args.

/* judge
launches:
  - kernel: solve_kernel
    grid: [{{ "max(1, cdiv(%s, 256))" % elements if elements else "sm_count" }}]
    block: [256]
    args: [{{ names }}]
*/
{{ parts.includes() }}
{{ parts.kernel() -}}
