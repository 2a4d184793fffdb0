{{ config(location=lake_path('health')) }}

select
    wards.ward_code,
    wards.ward_name,
    count(facts.visit_id) as visits
from {{ ref('places__wards') }} as wards
left join {{ ref('clinics__visits') }} as facts on facts.ward_code = wards.ward_code
group by wards.ward_code, wards.ward_name
