{{ config(location=lake_path('transport')) }}

select
    wards.ward_code,
    wards.ward_name,
    sum(facts.total_charge) as total_charge
from {{ ref('places__wards') }} as wards
left join {{ ref('parking__charges') }} as facts on facts.ward_code = wards.ward_code
group by wards.ward_code, wards.ward_name
