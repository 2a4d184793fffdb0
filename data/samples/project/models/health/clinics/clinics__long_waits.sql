{{ config(location=lake_path('health'), tags=['domain:health']) }}

select
    visit_id,
    ward_code,
    service as clinic_service,
    minutes_waited as wait
from {{ ref('clinics__visits') }}
where minutes_waited > 45
