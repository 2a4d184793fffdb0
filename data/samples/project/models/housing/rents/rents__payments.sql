{{ config(location=lake_path('housing'), tags=['domain:housing', 'finance']) }}

select
    payment_id,
    tenancy_ref as agreement_id,
    amount,
    cast(received as timestamp) as received_at
from {{ source('raw', 'rent_payments') }}
