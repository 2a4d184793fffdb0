{{ config(location=lake_path('education'), tags=['sensitive']) }}

select
    marks.pupil_id,
    marks.gender,
    marks.present,
    marks.attendance_date,
    schools.school_name,
    schools.ward_code
from {{ ref('attendance__marks') }} as marks
join {{ ref('schools__directory') }} as schools on schools.school_id = marks.school_id
