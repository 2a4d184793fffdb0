{{ config(location=lake_path('transport', key='domain_name')) }}

select
    route_name,
    cast(recorded_at as date) as service_date,
    sum(boardings) as boardings
from {{ ref('buses__route_arrivals') }}
group by route_name, cast(recorded_at as date)
