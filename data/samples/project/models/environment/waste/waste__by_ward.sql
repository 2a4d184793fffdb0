{{ config(location=lake_path('environment')) }}

select
    wards.ward_code,
    wards.ward_name,
    sum(facts.recycled_tonnes) as recycled_tonnes
from {{ ref('places__wards') }} as wards
left join {{ ref('waste__recycling') }} as facts on facts.ward_code = wards.ward_code
group by wards.ward_code, wards.ward_name
