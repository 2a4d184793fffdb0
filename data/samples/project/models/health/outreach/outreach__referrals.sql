{{ config(location=lake_path('health'), tags=['sensitive']) }}

select visit_id as referral_id, ward_code, 'clinic' as referred_by
from {{ ref('clinics__long_waits') }}

union all

select request_id, ward_code, 'repairs'
from {{ ref('repairs__damp_and_mould') }}
