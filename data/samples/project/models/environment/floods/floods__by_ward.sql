{{ config(location=lake_path('environment')) }}

select
    wards.ward_code,
    wards.ward_name,
    sum(facts.amount) as amount
from {{ ref('places__wards') }} as wards
left join {{ ref('floods__claims') }} as facts on facts.ward_code = wards.ward_code
group by wards.ward_code, wards.ward_name
