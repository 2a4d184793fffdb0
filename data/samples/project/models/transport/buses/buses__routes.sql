{{ config(location=lake_path('transport', key='domain_name'), tags=['domain=transport']) }}

select
    route_id,
    route_name,
    operator
from {{ source('raw', 'bus_routes') }}
