{{ config(location=lake_path('housing'), tags=['domain:housing', 'domain:health']) }}

select
    request_id,
    tenancy_id,
    ward_code,
    logged_at as reported_at
from {{ ref('repairs__urgent') }}
where trade = 'damp'
