{% import "cuda/starter_parts.cu" as parts with context %}
{{ parts.opening() }}
{{ parts.includes() }}#include <cuda_runtime.h>

{{ parts.kernel() }}
{{ parts.declared('extern "C" void solve') }} {
{% if elements %}
    // A thread for each element of {{ covered }}.
    const dim3 solve_grid(1LL * {{ elements | replace("//", "/") }} / 256 + 1);
{% else %}
    const dim3 solve_grid(1);
{% endif %}
    solve_kernel<<<solve_grid, 256>>>({{ names }});
}
