{{ config(location=lake_path('health'), tags=['domain:health', 'sensitive']) }}

select
    visit_id,
    ward_code,
    service,
    minutes_waited,
    date_of_birth,
    checked_in_at
from {{ source('raw', 'clinic_visits') }}
