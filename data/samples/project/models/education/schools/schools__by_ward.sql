{{ config(location=lake_path('education')) }}

select
    wards.ward_code,
    wards.ward_name,
    count(facts.school_id) as schools
from {{ ref('places__wards') }} as wards
left join {{ ref('schools__directory') }} as facts on facts.ward_code = wards.ward_code
group by wards.ward_code, wards.ward_name
