{{ config(location=lake_path('housing')) }}

select
    wards.ward_code,
    wards.ward_name,
    count(facts.request_id) as requests
from {{ ref('places__wards') }} as wards
left join {{ ref('repairs__requests') }} as facts on facts.ward_code = wards.ward_code
group by wards.ward_code, wards.ward_name
