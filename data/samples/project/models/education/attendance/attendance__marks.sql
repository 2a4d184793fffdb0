{{ config(location=lake_path('education'), tags=['domain_education', 'sensitive']) }}

select
    pupil_id,
    school_id,
    gender,
    present,
    attendance_date,
    pupil_born_on
from {{ source('raw', 'school_attendance') }}
