{# A model's schema is its <database> folder. #}
{% macro generate_schema_name(custom_schema_name, node) -%}
    {{ node.name.split('__')[0] if '__' in node.name else target.schema }}
{%- endmacro %}
