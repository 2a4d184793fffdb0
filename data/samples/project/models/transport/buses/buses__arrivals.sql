{{ config(location=lake_path('transport', key='domain_name'), tags=['domain=transport']) }}

select
    arrival_id,
    route_id,
    ward_code,
    boardings,
    recorded_at,
    next_inspection_due
from {{ source('raw', 'bus_arrivals') }}
