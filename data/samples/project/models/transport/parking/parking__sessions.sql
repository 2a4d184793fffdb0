{{ config(location=lake_path('transport'), tags=['domain=transport', 'finance']) }}

select
    ticket_no,
    ward_code,
    fee,
    surcharge,
    epoch_ms(started_ms) as started_at
from {{ source('raw', 'parking_sessions') }}
