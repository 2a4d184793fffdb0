{{ config(location=lake_path('health')) }}

select
    service,
    ward_code,
    median(minutes_waited) as minutes_waited
from {{ ref('clinics__visits') }}
group by service, ward_code
