{# The hive-style folder that the model would have in the council's data lake. #}
{% macro lake_path(domain, key='domain') -%}
    s3://wrenshire-lake/{{ key }}={{ domain }}/table_name={{ this.name }}/
{%- endmacro %}
