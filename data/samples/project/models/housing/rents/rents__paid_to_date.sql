{{ config(location=lake_path('housing')) }}

select
    agreement_id,
    sum(amount) as amount,
    max(received_at) as received_at
from {{ ref('rents__payments') }}
group by agreement_id
