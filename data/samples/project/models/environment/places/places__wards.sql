{{ config(location=lake_path('environment')) }}

select
    wards.code as ward_code,
    wards.name as ward_name,
    wards.population,
    districts.district
from {{ source('raw', 'wards') }} as wards
join {{ ref('ward_districts') }} as districts on districts.ward_code = wards.code
