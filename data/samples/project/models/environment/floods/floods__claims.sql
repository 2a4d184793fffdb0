{{ config(location=lake_path('housing'), meta={'domain': 'housing'}) }}

select
    claim_id,
    ward_code,
    amount,
    submitted_at
from {{ source('raw', 'flood_claims') }}
