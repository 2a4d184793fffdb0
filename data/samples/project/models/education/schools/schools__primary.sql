{{ config(location=lake_path('education')) }}

select
    *
from {{ ref('schools__directory') }}
where phase = 'primary'
