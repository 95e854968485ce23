{% macro opening() %}
// {{ title }}: a starter.
//
// Tensors are contiguous, row-major and on the device:
{% set width = layouts | map("first") | map(attribute="name") | map("length") | max %}
{% for tensor, layout in layouts %}
//   {{ tensor.role.ljust(5) }} {{ tensor.name.ljust(width) }}  {{ layout }}
{% endfor %}
{% endmacro %}

{% macro includes() %}
{% for header in headers %}
#include <{{ header }}>
{% endfor %}
{% endmacro %}

{% macro kernel() %}
{{ declared("__global__ void solve_kernel") }} {
    // Your code goes here. Write every element of {{ signature.outputs | join(", ", "name") }}.
}
{% endmacro %}

{% macro declared(function) %}
{% set parameters = signature.parameters | map(attribute="declaration") | map("replace", " ", "~") | join(", ") %}
{{ function }}({{ parameters | wordwrap(92 - function | length, false) | replace("~", " ") | indent(function | length + 1) }})
{%- endmacro %}
