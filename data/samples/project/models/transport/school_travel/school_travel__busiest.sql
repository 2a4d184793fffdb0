{{ config(location=lake_path('education')) }}

select
    school_id,
    school_name,
    route_id,
    arrivals
from {{ ref('school_travel__services') }}
where arrivals > 100
