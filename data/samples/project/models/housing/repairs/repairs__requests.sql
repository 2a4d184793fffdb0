{{ config(location=lake_path('housing'), tags=['domain:housing']) }}

select
    request_id,
    tenancy_ref as tenancy_id,
    ward_code,
    trade,
    logged_at,
    due_date,
    escalated_at
from {{ source('raw', 'repair_requests') }}
