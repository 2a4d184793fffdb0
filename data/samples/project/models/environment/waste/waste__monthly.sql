{{ config(location=lake_path('environment')) }}

select
    stream,
    date_trunc('month', weighed_at) as month,
    sum(tonnes) as tonnes
from {{ ref('waste__collections') }}
group by stream, date_trunc('month', weighed_at)
