{{ config(location=lake_path('environment'), tags=['domain:environment']) }}

select
    round_id,
    ward_code,
    stream,
    tonnes,
    weighed_at
from {{ source('raw', 'bin_collections') }}
