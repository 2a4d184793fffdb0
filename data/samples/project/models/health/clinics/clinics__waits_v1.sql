{{ config(location=lake_path('health')) }}

select
    service,
    avg(minutes_waited) as minutes_waited
from {{ ref('clinics__visits') }}
group by service
