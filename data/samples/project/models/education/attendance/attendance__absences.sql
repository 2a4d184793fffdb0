{{ config(location=lake_path('education'), tags=['sensitive']) }}

select
    pupil_id,
    school_name,
    ward_code,
    attendance_date as absent_on
from {{ ref('attendance__school_marks') }}
where not present
