{{ config(location=lake_path('education'), tags=['domain_education']) }}

select
    schools.school_id,
    schools.school_name,
    arrivals.route_id,
    count(*) as arrivals
from {{ ref('schools__directory') }} as schools
join {{ ref('buses__arrivals') }} as arrivals on arrivals.ward_code = schools.ward_code
group by schools.school_id, schools.school_name, arrivals.route_id
