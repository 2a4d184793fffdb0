{{ config(location=lake_path('health')) }}

select
    wards.ward_code,
    wards.ward_name,
    count(facts.referral_id) as referrals
from {{ ref('places__wards') }} as wards
left join {{ ref('outreach__referrals') }} as facts on facts.ward_code = wards.ward_code
group by wards.ward_code, wards.ward_name
