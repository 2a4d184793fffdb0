{{ config(location=lake_path('education')) }}

select
    school_name,
    count(gender) as gender,
    avg(cast(present as integer)) as attendance_rate
from {{ ref('attendance__school_marks') }}
group by school_name
