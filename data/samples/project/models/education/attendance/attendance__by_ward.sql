{{ config(location=lake_path('education')) }}

select
    wards.ward_code,
    wards.ward_name,
    count(facts.pupil_id) as absences
from {{ ref('places__wards') }} as wards
left join {{ ref('attendance__absences') }} as facts on facts.ward_code = wards.ward_code
group by wards.ward_code, wards.ward_name
