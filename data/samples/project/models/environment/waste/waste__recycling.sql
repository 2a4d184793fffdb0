{{ config(location=lake_path('environment'), tags=['domain:environmental']) }}

select
    round_id,
    ward_code,
    tonnes as recycled_tonnes,
    weighed_at
from {{ ref('waste__collections') }}
where stream = 'recycling'
