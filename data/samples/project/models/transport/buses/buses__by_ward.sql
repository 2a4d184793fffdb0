{{ config(location=lake_path('transport', key='domain_name')) }}

select
    wards.ward_code,
    wards.ward_name,
    sum(facts.boardings) as boardings
from {{ ref('places__wards') }} as wards
left join {{ ref('buses__arrivals') }} as facts on facts.ward_code = wards.ward_code
group by wards.ward_code, wards.ward_name
