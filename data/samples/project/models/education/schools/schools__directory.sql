{{ config(location=lake_path('education'), tags=['domain_education']) }}

select
    school_id,
    name as school_name,
    phase,
    ward_code,
    opened_on
from {{ source('raw', 'schools') }}
