{{ config(location=lake_path('transport')) }}

select
    ticket_no,
    ward_code,
    fee + surcharge as total_charge,
    started_at
from {{ ref('parking__sessions') }}
